<!-- The jars of Trino's Iceberg connector. ./run copies them into .tools/trino-iceberg. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tarn</groupId>
  <artifactId>trino-iceberg</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-iceberg</artifactId>
      <version>483</version>
    </dependency>
  </dependencies>
</project>
