import java.io.File;
import java.util.HashMap;
import java.util.Map;
import org.apache.iceberg.Files;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;
import org.apache.iceberg.rest.RESTCatalog;

/** Local files without Hadoop, which starts a process for each file that it writes. */
public class LocalIO implements FileIO {
  /** A catalog that uses it, and plans scans on the "client" or the "server". */
  static RESTCatalog connect(String uri, String token, String planning) {
    Map<String, String> settings = new HashMap<>(Map.of("uri", uri, "token", token));
    settings.put("io-impl", "LocalIO");
    settings.put("scan-planning-mode", planning);
    settings.put("rest-metrics-reporting-enabled", "false");
    RESTCatalog catalog = new RESTCatalog();
    catalog.initialize(planning, settings);
    return catalog;
  }

  private static File file(String url) {
    return new File(url.replaceFirst("^file:", ""));
  }

  @Override
  public InputFile newInputFile(String url) {
    return Files.localInput(file(url));
  }

  @Override
  public OutputFile newOutputFile(String url) {
    return Files.localOutput(file(url));
  }

  @Override
  public void deleteFile(String url) {
    file(url).delete();
  }

  @Override
  public Map<String, String> properties() {
    return Map.of();
  }
}
