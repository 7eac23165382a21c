import static org.apache.iceberg.expressions.Expression.Operation.*;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.function.Function;
import java.util.function.Predicate;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.*;
import org.apache.iceberg.expressions.*;
import org.apache.iceberg.expressions.Expression.Operation;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.transforms.Transforms;
import org.apache.iceberg.types.*;

/**
 * Makes random tables, whose rows are in memory only, and plans random filters both here and on the
 * server. Arguments: URI TOKEN SEED TABLES. Prints what it has met, as JSON.
 */
public class RandomPlans {
  static final String[] TYPES = {"long", "int", "string", "double", "decimal(9, 2)", "date",
      "timestamptz", "boolean", "float", "binary", "time", "timestamp"};
  static final String[] TRANSFORMS = {
      "identity", "bucket[3]", "truncate[2]", "truncate[7]", "year", "month", "day", "hour"};
  static final Operation[] TESTS = {IS_NULL, NOT_NULL, IS_NAN, NOT_NAN, EQ, EQ, NOT_EQ, LT, LT_EQ,
      GT, GT_EQ, IN, NOT_IN, STARTS_WITH, NOT_STARTS_WITH};
  static final int PATH = MetadataColumns.DELETE_FILE_PATH.fieldId();
  static final Map<String, Integer> counts = new TreeMap<>();

  record Row(String file, Object[] values) {}

  record Filter(Expression expression, Predicate<Object[]> passes) {}

  final Random random;
  final List<Type.PrimitiveType> types = new ArrayList<>();
  final Map<String, List<Row>> rows = new HashMap<>();
  final Map<String, Predicate<Row>> deletes = new HashMap<>();
  final List<DataFile> live = new ArrayList<>();
  final Set<String> withVector = new HashSet<>();
  Table table;
  int version;
  int files;

  RandomPlans(long seed) {
    random = new Random(seed * 0x9E3779B97F4A7C15L);
    List<String> names = new ArrayList<>(List.of(TYPES));
    Collections.shuffle(names, random);
    names.subList(0, 4).forEach(name -> types.add(Types.fromPrimitiveString(name)));
  }

  <T> T pick(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Values grow with `n`, on both sides of zero. */
  Object value(int column, int n) {
    return switch (types.get(column).typeId()) {
      case BOOLEAN -> n > 0;
      case INTEGER -> n;
      case LONG -> (long) n;
      case FLOAT -> n / 10f;
      case DOUBLE -> n == 0 && random.nextBoolean() ? -0.0 : n / 4.0;
      case DECIMAL -> BigDecimal.valueOf(n, 2);
      case DATE -> n * 61;
      case TIME -> (n + 20) * 1_000_000_001L;
      case TIMESTAMP -> n * 6 * 3_600_000_000L * (Math.abs(n) > 8 ? 200 : 1) - random.nextInt(2);
      case BINARY -> ByteBuffer.wrap(Arrays.copyOf(new byte[] {(byte) (n * 9), 1, 2}, 1 + (n & 2)));
      default ->
        List.of("", "a", "é", "\uFFFD", "😀").get((n + 20) / 4 % 5) + "xyz".substring(0, n & 3);
    };
  }

  Object[] row(int middle) {
    Object[] row = new Object[types.size()];
    for (int c = 0; c < row.length; c++) {
      row[c] = random.nextInt(9) == 0 ? null : value(c, middle + random.nextInt(3));
      if (row[c] instanceof Double && random.nextInt(8) == 0)
        row[c] = Double.NaN;
      if (row[c] instanceof Float && random.nextInt(8) == 0)
        row[c] = Float.NaN;
    }
    return row;
  }

  static boolean isNan(Object value) {
    return value instanceof Number number && Double.isNaN(number.doubleValue());
  }

  /** Reads a value as its column's type, which may have been promoted since. */
  Object promoted(int column, Object value) {
    Type.TypeID type = types.get(column).typeId();
    if (value instanceof Integer number && type == Type.TypeID.LONG)
      return number.longValue();
    if (value instanceof Float number && type == Type.TypeID.DOUBLE)
      return number.doubleValue();
    return value;
  }

  Metrics metrics(List<Object[]> all, List<Integer> columns) {
    Map<Integer, Long> values = new HashMap<>(), nulls = new HashMap<>(), nans = new HashMap<>();
    Map<Integer, ByteBuffer> lower = new HashMap<>(), upper = new HashMap<>();
    for (int c : columns) {
      if (random.nextInt(8) == 0)
        continue;
      Type.PrimitiveType type = types.get(c);
      List<Object> column = all.stream().map(row -> row[c]).filter(Objects::nonNull).toList();
      List<Object> sorted =
          column.stream().filter(v -> !isNan(v)).sorted(Comparators.forType(type)).toList();
      values.put(c + 1, (long) all.size());
      nulls.put(c + 1, (long) all.size() - column.size());
      if (type.toString().matches("float|double"))
        nans.put(c + 1, (long) column.size() - sorted.size());
      if (sorted.isEmpty() || random.nextInt(8) == 0)
        continue;
      lower.put(c + 1, Conversions.toByteBuffer(type, sorted.get(0)));
      upper.put(c + 1, Conversions.toByteBuffer(type, sorted.get(sorted.size() - 1)));
    }
    return new Metrics((long) all.size(), null, values, nulls, nans, lower, upper);
  }

  @SuppressWarnings({"unchecked", "rawtypes"})
  PartitionData partition(Object[] row) {
    PartitionData tuple = new PartitionData(table.spec().partitionType());
    for (int i = 0; i < tuple.size(); i++) {
      PartitionField field = table.spec().fields().get(i);
      Function apply = field.transform().bind(types.get(field.sourceId() - 1));
      tuple.set(i, apply.apply(row[field.sourceId() - 1]));
    }
    return tuple;
  }

  String newPath(String extension) {
    return "%s/data/%04d.%s".formatted(table.location(), files++, extension);
  }

  List<DataFile> newData() {
    List<DataFile> added = new ArrayList<>();
    for (int group = 0; group < 3; group++) {
      int middle = random.nextInt(24) - 13;
      Map<String, List<Object[]>> byPartition = new TreeMap<>();
      for (int n = 1 + random.nextInt(4); n > 0; n--) {
        Object[] row = row(middle);
        byPartition
            .computeIfAbsent(table.spec().partitionToPath(partition(row)), k -> new ArrayList<>())
            .add(row);
      }
      for (List<Object[]> some : byPartition.values()) {
        String path = newPath("parquet");
        rows.put(path, some.stream().map(row -> new Row(path, row)).toList());
        DataFiles.Builder file =
            DataFiles.builder(table.spec()).withPath(path).withFileSizeInBytes(9);
        if (table.spec().isPartitioned())
          file.withPartition(partition(some.get(0)));
        added.add(file.withMetrics(metrics(some, List.of(0, 1, 2, 3))).build());
      }
    }
    live.addAll(added);
    return added;
  }

  FileMetadata.Builder deleteFile(PartitionSpec spec, DataFile beside, String path) {
    FileMetadata.Builder file =
        FileMetadata.deleteFileBuilder(spec).withPath(path).withFileSizeInBytes(9);
    return spec.isPartitioned() ? file.withPartition(beside.partition()) : file;
  }

  void deleteByPosition(RowDelta commit) {
    DataFile target = pick(live);
    if (version == 3 && !withVector.add(target.location()))
      return;
    String path = newPath(version == 3 ? "puffin" : "parquet");
    PartitionSpec spec = table.specs().get(target.specId());
    FileMetadata.Builder file =
        deleteFile(spec, target, path).ofPositionDeletes().withRecordCount(1);
    int style = version == 3 ? 0 : random.nextInt(3);
    TreeMap<String, Row> gone =
        new TreeMap<>(Map.of(target.location(), pick(rows.get(target.location()))));
    for (DataFile other : live) {
      boolean beside =
          other.specId() == target.specId() && other.partition().equals(target.partition());
      if (style > 0 && beside && random.nextBoolean())
        gone.put(other.location(), pick(rows.get(other.location())));
    }
    if (style == 0)
      file.withReferencedDataFile(target.location());
    if (style == 1) {
      Function<String, Map<Integer, ByteBuffer>> bound =
          text -> Map.of(PATH, Conversions.toByteBuffer(Types.StringType.get(), text));
      file.withMetrics(new Metrics(
          1L, null, null, null, null, bound.apply(gone.firstKey()), bound.apply(gone.lastKey())));
    }
    if (version == 3)
      file.withFormat(FileFormat.PUFFIN).withContentOffset(4).withContentSizeInBytes(5);
    deletes.put(path, row -> gone.get(row.file()) == row);
    commit.addDeletes(file.build());
  }

  /** Spec 0 has no fields, so a file of that spec applies everywhere. */
  void deleteByValue(RowDelta commit) {
    DataFile beside = pick(live);
    int c = random.nextInt(types.size());
    Object[] key = pick(rows.get(beside.location())).values().clone();
    key[c] = promoted(c, key[c]);
    String path = newPath("parquet");
    PartitionSpec spec = table.specs().get(random.nextBoolean() ? 0 : beside.specId());
    deletes.put(path, row -> Objects.equals(promoted(c, row.values()[c]), promoted(c, key[c])));
    commit.addDeletes(deleteFile(spec, beside, path)
            .ofEqualityDeletes(c + 1)
            .withMetrics(metrics(List.<Object[]>of(key), List.of(c)))
            .build());
  }

  UnboundTerm<Object> term(int column, String transform) {
    return Expressions.transform("c" + column,
        Transforms.fromString(transform).canTransform(types.get(column))
            ? cast(Transforms.fromString(transform))
            : Transforms.identity());
  }

  @SuppressWarnings("unchecked")
  static <T> T cast(Object value) {
    return (T) value;
  }

  void repartition() {
    UpdatePartitionSpec update = table.updateSpec();
    List<PartitionField> fields = table.spec().fields();
    if (version > 1 && !fields.isEmpty() && random.nextBoolean())
      update.removeField(pick(fields).name());
    int c = random.nextInt(types.size());
    // Java cannot read NaN in a plan's partition.
    if (fields.stream().noneMatch(f -> f.sourceId() == c + 1)
        && !types.get(c).toString().matches("float|double")) {
      update.addField(term(c, pick(List.of(TRANSFORMS))));
    }
    update.commit();
  }

  void promote() {
    for (int c = 0; c < types.size(); c++) {
      int id = c + 1;
      // Java's writers cannot then copy the older partition values.
      if (table.specs().values().stream().anyMatch(s -> !s.getFieldsBySourceId(id).isEmpty()))
        continue;
      String wider = Map.of("int", "long", "float", "double").get(types.get(c).toString());
      if (wider == null)
        continue;
      types.set(c, Types.fromPrimitiveString(wider));
      table.updateSchema().updateColumn("c" + c, types.get(c)).commit();
    }
  }

  void fill(Catalog catalog, TableIdentifier name) {
    List<Types.NestedField> columns = new ArrayList<>();
    types.forEach(
        t -> columns.add(Types.NestedField.optional(columns.size() + 1, "c" + columns.size(), t)));
    version = pick(List.of(1, 2, 2, 2, 3));
    table = catalog.buildTable(name, new Schema(columns))
                .withProperty("format-version", "" + version)
                .withProperty("commit.manifest.min-count-to-merge", "3")
                .create();
    for (int step = 0; step < 6; step++) {
      if (random.nextInt(5) < 2)
        repartition();
      if (step == 3)
        promote();
      if (step == 4 && version == 2 && random.nextBoolean()) {
        table.updateProperties().set("format-version", "" + ++version).commit();
      }
      if (step == 4 && random.nextBoolean()) {
        table.newDelete().deleteFile(live.remove(random.nextInt(live.size()))).commit();
      }
      if (version == 1 || step == 0) {
        AppendFiles commit = table.newAppend();
        newData().forEach(commit::appendFile);
        commit.commit();
        continue;
      }
      RowDelta commit =
          table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId());
      newData().forEach(commit::addRows);
      for (int n = 0; n < 3; n++) {
        if (random.nextInt(3) == 0)
          deleteByValue(commit);
        else
          deleteByPosition(commit);
      }
      commit.commit();
    }
  }

  /** Rows are judged as Iceberg's specification of expressions has it. */
  Filter filter(int depth) {
    int shape = depth == 0 ? 3 : random.nextInt(5);
    if (shape < 3) {
      Filter a = filter(depth - 1), b = filter(depth - 1);
      if (shape == 0)
        return new Filter(Expressions.not(a.expression), a.passes.negate());
      if (shape == 1)
        return new Filter(Expressions.or(a.expression, b.expression), a.passes.or(b.passes));
      return new Filter(Expressions.and(a.expression, b.expression), a.passes.and(b.passes));
    }
    int c = random.nextInt(types.size());
    Type.PrimitiveType type = types.get(c);
    Operation op = pick(List.of(TESTS));
    boolean ofNan = op == IS_NAN || op == NOT_NAN,
            ofPrefix = op == STARTS_WITH || op == NOT_STARTS_WITH;
    if (ofNan && !type.toString().matches("float|double")
        || ofPrefix && !type.toString().equals("string"))
      return filter(0);
    List<Object> literals = new ArrayList<>();
    int count = op == IN || op == NOT_IN ? 3 : ofNan || op == IS_NULL || op == NOT_NULL ? 0 : 1;
    while (literals.size() < count) literals.add(value(c, random.nextInt(28) - 14));
    Comparator<Object> order = Comparators.forType(type);
    Predicate<Object[]> passes = row -> {
      Object v = promoted(c, row[c]);
      if (v == null || isNan(v)) {
        return List
            .of(NOT_EQ, NOT_IN, NOT_STARTS_WITH, v == null ? IS_NULL : NOT_NULL,
                v == null ? NOT_NAN : IS_NAN)
            .contains(op);
      }
      return switch (op) {
        case LT -> order.compare(v, literals.get(0)) < 0;
        case LT_EQ -> order.compare(v, literals.get(0)) <= 0;
        case GT -> order.compare(v, literals.get(0)) > 0;
        case GT_EQ -> order.compare(v, literals.get(0)) >= 0;
        case EQ, IN -> literals.contains(v);
        case NOT_EQ, NOT_IN -> !literals.contains(v);
        case STARTS_WITH, NOT_STARTS_WITH ->
          ((String) v).startsWith((String) literals.get(0)) == (op == STARTS_WITH);
        default -> op == NOT_NULL || op == NOT_NAN;
      };
    };
    UnboundTerm<Object> column = Expressions.ref("c" + c);
    return new Filter(count == 0 ? Expressions.predicate(op, column)
                                 : Expressions.predicate(op, column, literals),
        passes);
  }

  static Map<String, FileScanTask> plan(TableScan scan) throws Exception {
    Map<String, FileScanTask> tasks = new TreeMap<>();
    try (CloseableIterable<FileScanTask> planned = scan.planFiles()) {
      planned.forEach(
          task -> check(tasks.put(task.file().location(), task) == null, "a file is listed twice"));
    }
    return tasks;
  }

  List<Row> liveRows(FileScanTask task) {
    return rows.get(task.file().location())
        .stream()
        .filter(row
            -> task.deletes().stream().noneMatch(file -> deletes.get(file.location()).test(row)))
        .toList();
  }

  static void check(boolean holds, String fault) {
    if (!holds)
      throw new AssertionError(fault);
  }

  static void count(String what, int more) {
    counts.merge(what, more, Integer::sum);
  }

  void compare(Table remote, long snapshot, Filter filter, Map<String, FileScanTask> all)
      throws Exception {
    Map<String, FileScanTask> java = plan(at(table, snapshot).filter(filter.expression));
    Map<String, FileScanTask> tarn = plan(at(remote, snapshot).filter(filter.expression));
    for (String path : java.keySet()) {
      boolean matches = rows.get(path).stream().anyMatch(row -> filter.passes.test(row.values()));
      check(!matches || tarn.containsKey(path), "the plan lacks " + path);
      count("matching", matches ? 1 : 0);
    }
    for (FileScanTask task : tarn.values()) {
      String path = task.file().location();
      FileScanTask theirs = all.get(path);
      check(theirs != null, "the snapshot lacks " + path);
      check(liveRows(task).equals(liveRows(theirs)), "other rows are deleted from " + path);
      check(theirs.deletes()
                .stream()
                .map(DeleteFile::location)
                .filter(p -> p.endsWith("puffin"))
                .toList()
                .equals(task.deletes()
                        .stream()
                        .map(DeleteFile::location)
                        .filter(p -> p.endsWith("puffin"))
                        .toList()),
          "wrong vector of " + path);
      check(task.spec()
                .partitionToPath(task.partition())
                .equals(theirs.spec().partitionToPath(theirs.partition())),
          "wrong partition of " + path);
      check(Objects.equals(task.file().firstRowId(), theirs.file().firstRowId()),
          "wrong row ids of " + path);
      task.deletes().forEach(file -> count(file.content() + " " + file.format(), 1));
    }
    count("all", all.size());
    count("java", java.size());
    count("tarn", tarn.size());
  }

  static TableScan at(Table table, long snapshot) {
    return snapshot == table.currentSnapshot().snapshotId() ? table.newScan()
                                                            : table.newScan().useSnapshot(snapshot);
  }

  public static void main(String[] args) throws Exception {
    Catalog client = LocalIO.connect(args[0], args[1], "client");
    Catalog server = LocalIO.connect(args[0], args[1], "server");
    for (int n = 0; n < Integer.parseInt(args[3]); n++) {
      long seed = (1000 * Long.parseLong(args[2])) + n;
      TableIdentifier name = TableIdentifier.of("lake", "random" + seed);
      RandomPlans model = new RandomPlans(seed);
      model.fill(client, name);
      Table remote = server.loadTable(name);
      Snapshot newest = model.table.currentSnapshot();
      for (long snapshot : List.of(newest.snapshotId(), newest.parentId())) {
        Map<String, FileScanTask> all = plan(at(model.table, snapshot));
        for (int round = 0; round < (snapshot == newest.snapshotId() ? 20 : 4); round++) {
          Filter filter = round == 0 ? new Filter(Expressions.alwaysTrue(), row -> true)
                                     : model.filter(round % 3);
          try {
            model.compare(remote, snapshot, filter, all);
          } catch (Throwable fault) {
            throw new AssertionError(
                name + " " + model.types + model.table.specs() + " where " + filter.expression,
                fault);
          }
        }
      }
    }
    System.out.println(counts.toString().replaceAll("([\\w][\\w ]*)=", "\"$1\":"));
    System.exit(0);
  }
}
