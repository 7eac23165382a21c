import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.rest.RESTCompatibilityKitCatalogTests;
import org.junit.jupiter.api.AfterEach;

/**
 * The kit's table cases, with those switched on that its reference server cannot run, and with
 * tables in the temporary folder rather than in /tmp itself.
 */
public class Kit extends RESTCompatibilityKitCatalogTests {
  /** The kit's own clean-up does not know of the namespaces that those cases leave. */
  @AfterEach
  void dropNestedNamespaces() {
    Namespace parent = Namespace.of("parent");
    if (catalog().namespaceExists(parent)) {
      drop(parent);
    }
  }

  private void drop(Namespace namespace) {
    catalog().listNamespaces(namespace).forEach(this::drop);
    catalog().dropNamespace(namespace);
  }

  @Override
  protected boolean supportsNestedNamespaces() {
    return true;
  }

  @Override
  protected boolean supportsNamesWithDot() {
    return true;
  }

  @Override
  protected boolean supportsNamesWithSlashes() {
    return true;
  }

  @Override
  protected String baseTableLocation(TableIdentifier table) {
    return "file:%s/%s/%s"
        .formatted(System.getProperty("java.io.tmpdir"), table.namespace(), table.name());
  }
}
