import java.util.List;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import org.apache.hadoop.hbase.ServerName;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.CompactionState;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.master.HMaster;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hadoop.hbase.zookeeper.ZKUtil;

/** What scripts/hbase asks of a running cluster. Each order returns when it has taken effect. */
record Orders(HMaster master, Connection connection) {
  /** Answers "ok", perhaps with a number, or says what went wrong. */
  String obey(String line) {
    try (Admin admin = connection.getAdmin()) {
      String[] words = line.split(" ", 3);
      if (words[0].equals("forget")) {
        return "ok " + forget(ServerName.valueOf(words[1]));
      }
      if (words[0].equals("shell")) {
        return "ok " + Copies.shell(admin, line.substring("shell ".length()));
      }
      if (words[0].equals("dump")) {
        return "ok " + Copies.dump(admin, words[1], java.nio.file.Path.of(words[2]));
      }
      if (words[0].equals("load")) {
        return "ok " + Copies.load(admin, words[1], java.nio.file.Path.of(words[2]));
      }
      TableName[] tables = admin.listTableNames(Pattern.compile(words[1]));
      if (tables.length == 0) {
        return "no table matches " + words[1];
      }
      if (words[0].equals("purge")) {
        new Purge(this, admin).run(tables);
        return "ok " + tables.length;
      }
      long sum = 0;
      for (TableName table : tables) {
        sum += switch (words[0]) {
          case "split" -> split(admin, table, words.length > 2 ? words[2] : null);
          case "move" -> move(admin, table, ServerName.valueOf(words[2]));
          case "regions" -> admin.getRegions(table).size();
          case "compact" -> compact(admin, table);
          default -> throw new IllegalArgumentException(words[0]);
        };
      }
      return "ok " + sum;
    } catch (Exception failure) {
      return failure.toString().lines().findFirst().orElseThrow();
    }
  }

  /** As HBase's own scripts do for a server that died, so that nobody waits for its session. */
  private int forget(ServerName server) throws Exception {
    int regions = master.getAssignmentManager().getRegionsOnServer(server).size();
    var keeper = master.getZooKeeper();
    ZKUtil.deleteNode(keeper, keeper.getZNodePaths().rsZNode + "/" + server);
    return regions;
  }

  private int split(Admin admin, TableName table, String key) throws Exception {
    int before = admin.getRegions(table).size();
    if (key == null) {
      admin.flush(table); // The middle is that of the largest file.
      admin.split(table);
    } else {
      admin.split(table, Bytes.toBytesBinary(key));
    }
    await(() -> admin.getRegions(table).size() > before && admin.isTableAvailable(table));
    return admin.getRegions(table).size();
  }

  static int move(Admin admin, TableName table, ServerName server) throws Exception {
    List<RegionInfo> regions = admin.getRegions(table);
    for (RegionInfo region : regions) {
      if (!admin.getRegions(server).contains(region)) {
        admin.move(region.getEncodedNameAsBytes(), server);
      }
    }
    await(() -> admin.getRegions(server).containsAll(regions));
    return regions.size();
  }

  /** Returns the bytes of the table's files. */
  long compact(Admin admin, TableName table) throws Exception {
    admin.flush(table);
    long asked = System.currentTimeMillis();
    // A request shows no state until it runs, and is lost if the region is compacting or splitting.
    long[] askAt = {asked};
    await(() -> {
      if (admin.getCompactionState(table) != CompactionState.NONE) {
        return false;
      }
      boolean done = askAt[0] > asked && compactedSince(admin, table, asked);
      if (!done && System.currentTimeMillis() >= askAt[0]) {
        admin.majorCompact(table);
        askAt[0] = System.currentTimeMillis() + 5000;
      }
      return done && admin.getCompactionState(table) == CompactionState.NONE;
    });
    long bytes = 0;
    var files = master.getMasterFileSystem();
    var folder = org.apache.hadoop.hbase.util.CommonFSUtils.getTableDir(files.getRootDir(), table);
    // Replaced files linger, so the newest of each family is the one that counts.
    for (var family : files.getFileSystem().globStatus(folder.suffix("/[0-9a-f]*/[!.]*"))) {
      if (family.isDirectory() && !family.getPath().getName().equals("recovered.edits")) {
        bytes += java.util.Arrays.stream(files.getFileSystem().listStatus(family.getPath()))
            .max(java.util.Comparator.comparingLong(file -> file.getModificationTime()))
            .map(file -> file.getLen()).orElse(0L);
      }
    }
    return bytes;
  }

  private static boolean compactedSince(Admin admin, TableName table, long time) throws Exception {
    for (ServerName server : admin.getRegionServers()) {
      for (var region : admin.getRegionMetrics(server, table)) {
        if (region.getStoreFileCount() > 0 && region.getLastMajorCompactionTimestamp() < time) {
          return false;
        }
      }
    }
    return true;
  }

  private static void await(Callable<Boolean> condition) throws Exception {
    for (int tries = 0; !condition.call(); tries++) {
      if (tries == 1800) {
        throw new IllegalStateException("it did not take effect in three minutes");
      }
      Thread.sleep(100);
    }
  }
}
