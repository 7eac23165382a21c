import java.util.Map;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.rest.RESTCatalog;

/** Signs in with URI and CREDENTIAL, and lists the schema gold after a pause of SECONDS. */
public class ListLater {
  public static void main(String[] args) throws Exception {
    try (RESTCatalog catalog = new RESTCatalog()) {
      catalog.initialize(
          "tarn",
          Map.of(
              "uri", args[0],
              "credential", args[1],
              "io-impl", "org.apache.iceberg.inmemory.InMemoryFileIO"));
      Thread.sleep(1000 * Long.parseLong(args[2]));
      System.out.println(catalog.listTables(Namespace.of("gold")));
    }
  }
}
