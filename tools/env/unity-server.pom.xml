<!-- Unity Catalog's open-source server, to import from. ./run copies it into .tools/unity-server. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tarn</groupId>
  <artifactId>unity-server</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.unitycatalog</groupId>
      <artifactId>unitycatalog-server</artifactId>
      <version>0.6.0</version>
    </dependency>
  </dependencies>
</project>
