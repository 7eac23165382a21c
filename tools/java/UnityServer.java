import io.unitycatalog.server.UnityCatalogServer;

/** Unity Catalog's server listens on loopback. Its own main adds a proxy that listens everywhere. */
public class UnityServer {
  public static void main(String[] args) throws Exception {
    UnityCatalogServer.builder().port(Integer.parseInt(args[0])).build().start();
    System.out.println("Listening");
    Thread.currentThread().join();
  }
}
