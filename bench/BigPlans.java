import java.nio.ByteBuffer;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.types.*;

/**
 * Commits the metadata of lake.big, and says so. Then for each line "LOW HIGH" it plans that range
 * of ids, and prints the number of files and the milliseconds. Arguments: URI TOKEN FILES.
 */
public class BigPlans {
  static final int COLUMNS = 20, ROWS = 1000, FILES_A_COMMIT = 2000, FILES_A_DAY = 100;

  static Schema schema() {
    List<Type> kinds = List.of(Types.LongType.get(), Types.StringType.get(), Types.DoubleType.get());
    List<Types.NestedField> columns = new ArrayList<>();
    columns.add(Types.NestedField.optional(1, "id", Types.LongType.get()));
    columns.add(Types.NestedField.optional(2, "day", Types.IntegerType.get()));
    for (int id = 3; id <= COLUMNS; id++) {
      columns.add(Types.NestedField.optional(id, "c" + id, kinds.get(id % 3)));
    }
    return new Schema(columns);
  }

  static Metrics metrics(Schema schema, int day, long firstId, Random random) {
    Map<Integer, Long> sizes = new HashMap<>(), values = new HashMap<>();
    Map<Integer, Long> nulls = new HashMap<>(), nans = new HashMap<>();
    Map<Integer, ByteBuffer> lower = new HashMap<>(), upper = new HashMap<>();
    for (Types.NestedField column : schema.columns()) {
      int id = column.fieldId();
      sizes.put(id, 4000L + random.nextInt(4000));
      values.put(id, (long) ROWS);
      nulls.put(id, 0L);
      if (column.type().typeId() == Type.TypeID.DOUBLE) nans.put(id, 0L);
      long low = id == 1 ? firstId : random.nextInt(1_000_000);
      lower.put(id, bound(column.type(), low, day));
      upper.put(id, bound(column.type(), low + ROWS - 1, day));
    }
    return new Metrics((long) ROWS, sizes, values, nulls, nans, lower, upper);
  }

  static ByteBuffer bound(Type type, long number, int day) {
    Object value =
        switch (type.typeId()) {
          case INTEGER -> (Object) day;
          case LONG -> (Object) number;
          case DOUBLE -> (Object) (number / 8.0);
          default -> "name-" + (10_000_000 + number);
        };
    return Conversions.toByteBuffer(type, value);
  }

  /** The files' ranges of ids are shuffled, so that every manifest has to be searched. */
  static void fill(Table table, int files) {
    Random random = new Random(1);
    List<Long> firstIds = new ArrayList<>();
    for (long n = 0; n < files; n++) firstIds.add(n * ROWS);
    Collections.shuffle(firstIds, random);
    for (int start = 0; start < files; start += FILES_A_COMMIT) {
      AppendFiles commit = table.newFastAppend();
      for (int n = start; n < Math.min(files, start + FILES_A_COMMIT); n++) {
        String partition = "day=" + n / FILES_A_DAY;
        UUID name = new UUID(random.nextLong(), random.nextLong());
        commit.appendFile(
            DataFiles.builder(table.spec())
                .withPath(table.location() + "/data/" + partition + "/" + name + ".parquet")
                .withPartitionPath(partition)
                .withFileSizeInBytes(120_000)
                .withSplitOffsets(List.of(4L))
                .withMetrics(metrics(table.schema(), n / FILES_A_DAY, firstIds.get(n), random))
                .build());
      }
      commit.commit();
    }
  }

  public static void main(String[] args) throws Exception {
    Schema schema = schema();
    PartitionSpec spec = PartitionSpec.builderFor(schema).identity("day").build();
    Table table =
        LocalIO.connect(args[0], args[1], "client")
            .createTable(TableIdentifier.of("lake", "big"), schema, spec);
    fill(table, Integer.parseInt(args[2]));
    System.out.println("ready");
    for (Scanner lines = new Scanner(System.in); lines.hasNextLong(); ) {
      TableScan scan =
          table
              .newScan()
              .filter(Expressions.greaterThanOrEqual("id", lines.nextLong()))
              .filter(Expressions.lessThan("id", lines.nextLong()));
      int count = 0;
      long started = System.nanoTime();
      try (CloseableIterable<FileScanTask> tasks = scan.planFiles()) {
        for (FileScanTask task : tasks) count++;
      }
      System.out.println(count + " " + (System.nanoTime() - started) / 1e6);
    }
    System.exit(0);
  }
}
