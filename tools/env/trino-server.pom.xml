<!-- The jars of Trino's server. ./run copies them into .tools/trino-server. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tarn</groupId>
  <artifactId>trino-server</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.trino</groupId>
      <artifactId>trino-main</artifactId>
      <version>483</version>
    </dependency>
  </dependencies>
</project>
