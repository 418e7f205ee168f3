import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Stands where HDFS would. Hadoop's default for local files holds back the end of a log until a
 * checksum's block is full, so a killed region server would lose acknowledged writes.
 */
public final class PlainFiles extends RawLocalFileSystem {
  @Override
  public String getScheme() {
    return "file";
  }

  /** Without Hadoop's native library, this would run chmod for every file. */
  @Override
  public void setPermission(Path path, FsPermission permission) {}
}
