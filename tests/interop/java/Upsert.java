import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.Schema;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.GenericFileWriterFactory;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.io.BaseTaskWriter;
import org.apache.iceberg.io.OutputFileFactory;
import org.apache.iceberg.io.WriteResult;
import org.apache.iceberg.rest.RESTCatalog;

/**
 * Upserts into a table of (id, name) through the delta writer that Flink's sink is built on, and
 * commits each checkpoint as that sink does.
 *
 * <p>Arguments: URI TOKEN TABLE CHECKPOINT... A checkpoint is a list such as "1=a,2=b,3", in which
 * an id alone is a deletion, and "1=a=7" also sets the column seq. With no checkpoint it reads one
 * from each line of its input, and answers with a line once that is committed.
 */
public class Upsert extends BaseTaskWriter<Record> {
  private final Record row;
  private final Record key;
  private final BaseEqualityDeltaWriter delta;

  Upsert(Table table, Schema keys, long checkpoint) {
    super(
        table.spec(),
        FileFormat.PARQUET,
        new GenericFileWriterFactory.Builder(table)
            .equalityFieldIds(new int[] {keys.findField("id").fieldId()})
            .equalityDeleteRowSchema(keys)
            .build(),
        OutputFileFactory.builderFor(table, 0, checkpoint).format(FileFormat.PARQUET).build(),
        table.io(),
        Long.MAX_VALUE);
    row = GenericRecord.create(table.schema());
    key = GenericRecord.create(keys);
    delta =
        new BaseEqualityDeltaWriter(null, table.schema(), keys) {
          @Override
          protected StructLike asStructLike(Record record) {
            return record;
          }

          @Override
          protected StructLike asStructLikeKey(Record record) {
            return record;
          }
        };
  }

  @Override
  public void write(Record record) throws IOException {
    delta.write(record);
  }

  @Override
  public void close() throws IOException {
    delta.close();
  }

  void apply(String[] change) throws IOException {
    long id = Long.parseLong(change[0]);
    delta.deleteKey(key.copy("id", id));
    if (change.length > 2) {
      write(row.copy("id", id, "name", change[1], "seq", Long.parseLong(change[2])));
    } else if (change.length > 1) {
      write(row.copy("id", id, "name", change[1]));
    }
  }

  public static void main(String[] args) throws IOException {
    try (RESTCatalog catalog = new RESTCatalog()) {
      catalog.setConf(new Configuration());
      String io = System.getProperty("io", "org.apache.iceberg.io.ResolvingFileIO");
      catalog.initialize("tarn", Map.of("uri", args[0], "token", args[1], "io-impl", io));
      Table table = catalog.loadTable(TableIdentifier.parse(args[2]));
      Iterator<String> checkpoints =
          args.length > 3
              ? Arrays.stream(args).skip(3).iterator()
              : new BufferedReader(new InputStreamReader(System.in)).lines().iterator();
      for (int checkpoint = 1; checkpoints.hasNext(); checkpoint++) {
        Upsert writer = new Upsert(table, table.schema().select("id"), checkpoint);
        for (String change : checkpoints.next().split(",")) {
          writer.apply(change.split("="));
        }
        WriteResult files = writer.complete();
        RowDelta commit = table.newRowDelta();
        Arrays.stream(files.dataFiles()).forEach(commit::addRows);
        Arrays.stream(files.deleteFiles()).forEach(commit::addDeletes);
        commit.set("flink.job-id", "upsert");
        commit.set("flink.max-committed-checkpoint-id", Integer.toString(checkpoint));
        commit.commit();
        System.out.println("committed");
      }
    }
  }
}
