//! The stand-ins: `hadoop fs`, the choice of a command, and `mapred job -kill`.

mod on_s3;
mod safety;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use streamrun::internals::format::codec::Codec;
use streamrun::internals::format::kind::{Kind, Schema};
use streamrun::internals::format::output::OutputFormat;
use streamrun::internals::format::sequence::Compression;
use streamrun::internals::stand_in::{Request, RunningJob, dispatch};
use tempfile::TempDir;

/// A working directory, with the root in its folder `hdfs`.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Self(TempDir::new().unwrap());
        site.write("hdfs/d/part-00000", "a\t1\n");
        site.write("hdfs/d/part-00001", "b\t22\n");
        site.write("hdfs/d/_SUCCESS", "");
        site.write("input/local", "mine\n");
        site
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    fn names(&self, path: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(path)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_streamrun"));
        command.arg0(&words[0]).args(&words[1..]).current_dir(self.0.path());
        command.env("STREAMRUN_HDFS_ROOT", self.path("hdfs")).env("TMPDIR", self.0.path());
        command.env("HADOOP_USER_NAME", "ann").env("TZ", "XXX-2");
        command.env_remove("HADOOP_CONF_DIR").env_remove("HADOOP_HOME");
        command
    }

    /// The status, stdout and stderr.
    fn run(&self, line: &str) -> (i32, String, String) {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    /// The output of an `fs` command that must succeed.
    #[track_caller]
    fn ok(&self, args: &str) -> String {
        let (status, out, err) = self.run(&format!("hadoop fs {args}"));
        assert_eq!((status, err.as_str()), (0, ""), "{args}");
        out
    }

    /// Checks the whole of what a failing `fs` command prints.
    #[track_caller]
    fn fails(&self, args: &str, message: &str) {
        assert_eq!(
            self.run(&format!("hadoop fs {args}")),
            (1, String::new(), format!("{message}\n")),
            "{args}"
        );
    }
}

#[test]
fn streaming_jobs_go_to_the_caller() {
    for (name, line) in [
        ("hadoop", "--config /etc/hadoop jar /opt/hadoop-streaming-*.jar -input a"),
        ("yarn", "jar streaming.jar -input a"),
        ("mapred", "streaming -input a"),
        ("hadoop", "streaming -input a"),
    ] {
        let args: Vec<_> = line.split(' ').map(Into::into).collect();
        assert!(matches!(dispatch(name, &args), Request::Job { args } if args == ["-input", "a"]), "{line}");
    }
}

#[test]
fn other_commands_answer_or_are_refused() {
    let site = Site::new();
    assert!(site.run("hadoop version").1.starts_with("Hadoop 3.5.0\n"));
    for line in ["hdfs --config c dfs -cat /d/*0", "hadoop dfs -D a=b -Dc=d -fs hdfs://nn -cat /d/*0"] {
        assert_eq!(site.run(line), (0, "a\t1\n".into(), String::new()));
    }
    for (line, status, start) in [
        ("hadoop jar /streaming/wc.jar", 1, "hadoop: cannot run /streaming/wc.jar"),
        ("hdfs namenode", 1, "hdfs: this use of `namenode' is not supported"),
        ("hadoop fs -frob", 255, "-frob: Unknown command\n"),
        ("hadoop fs -rm -x a", 255, "-rm: Illegal option -x\n"),
        ("hadoop fs -mv a", 255, "-mv: Not enough arguments: expected 2 but got 1\n"),
        ("hadoop fs -test -e a b", 255, "-test: Too many arguments: expected 1 but got 2\n"),
        ("hadoop fs -rm -r ''", 255, "-rm: Can not create a Path from an empty string\n"),
        ("hadoop fs -fs s3a://b -ls", 1, "ls: the default file system must be HDFS or local"),
        ("hadoop fs -ls gs://b/k", 1, "ls: `/k': gs://b: the supported schemes are"),
        ("hadoop fs -ls s3://id:hush@b/k", 1, "ls: `/k': a s3:// URL must not hold credentials"),
    ] {
        let (actual, _, err) = site.run(line);
        assert!(actual == status && err.starts_with(start), "{line}: {actual} {err}");
    }
}

#[test]
fn the_root_does_not_depend_on_the_working_directory() {
    let site = Site::new();
    let mut touch = site.command("hadoop fs -touchz f");
    touch.env_remove("STREAMRUN_HDFS_ROOT").env_remove("XDG_DATA_HOME").env("HOME", site.path("home"));
    assert!(touch.status().unwrap().success());
    assert_eq!(site.read("home/.local/share/streamrun/hdfs/user/ann/f"), "");
    let relative = touch.env("STREAMRUN_HDFS_ROOT", "input").output().unwrap();
    assert!(String::from_utf8_lossy(&relative.stderr).contains("must be an absolute path"));
}

#[test]
fn ls_and_stat_print_as_hadoop_does() {
    let site = Site::new();
    let file = File::open(site.path("hdfs/d/part-00000")).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_704_162_692)).unwrap();
    site.ok("-chmod 640 /d/part-00000");
    let owners = site.ok("-stat '%u %g' /d");
    let line = format!("-rw-r-----   1 {}          4 2024-01-02 04:31 /d/part-00000\n", owners.trim_end());
    assert_eq!(site.ok("-ls /d/*0"), line);
    let listing = site.ok("-ls /d/");
    assert!(listing.starts_with("Found 3 items\n") && listing.contains(&line), "{listing}");
    let tree = site.ok("-lsr /");
    assert!(tree.starts_with('d') && tree.contains(&line) && tree.ends_with(" /user/ann\n"), "{tree}");
    assert_eq!(site.ok("-stat /d/part-00000"), "2024-01-02 02:31:32\n");
    assert_eq!(site.ok("-stat '%n %b %F %a %Y%%' /d/*0"), "part-00000 4 regular file 640 1704162692000%\n");
    assert_eq!(site.ok("-ls"), "");
    assert_eq!(site.ok("-ls -C -S /d"), "/d/part-00001\n/d/part-00000\n/d/_SUCCESS\n");
    assert!(site.ok("-ls -C -t -r /d").starts_with("/d/part-00000\n"));
}

#[test]
fn paths_are_spelt_as_they_were_asked_for() {
    let site = Site::new();
    site.ok("-touchz file:x hdfs:file:y");
    assert_eq!(site.read("x"), "");
    assert_eq!(site.ok("-ls -C . *"), "file:y\nfile:y\n");
    assert_eq!(
        site.ok("-ls -C hdfs:///d/[^_]*1 hdfs://nn:8020//{d,e}/_* file:input"),
        "hdfs:///d/part-00001\nhdfs://nn:8020/d/_SUCCESS\nfile:input/local\n"
    );
    fs::write(site.path("hdfs/d").join(OsStr::from_bytes(b"\xff")), "").unwrap();
    assert_eq!(site.command("hadoop fs -ls -C /d/?").output().unwrap().stdout, b"/d/\xff\n");
}

#[test]
fn a_missing_path_gets_one_line_and_the_rest_go_on() {
    let site = Site::new();
    for name in ["ls", "stat", "cat", "text", "rm", "rmr", "rmdir", "du", "count", "get"] {
        for path in ["input", "/d/x*", "/d/_SUCCESS/x"] {
            site.fails(&format!("-{name} {path}"), &format!("{name}: `{path}': No such file or directory"));
        }
    }
    let expected = (1, "a\t1\nb\t22\n".into(), "cat: `/d': Is a directory\n".into());
    assert_eq!(site.run("hadoop fs -cat /d/*0 /d /d/*1"), expected);
}

#[test]
fn test_answers_in_silence() {
    let site = Site::new();
    for (args, status) in [
        ("-e /d", 0),
        ("-e /x*", 1),
        ("-d /d", 0),
        ("-d /d/_*", 1),
        ("-f /d/*", 0),
        ("-f /d", 1),
        ("-s /d/p*", 0),
        ("-s /d/*", 1),
        ("-z /d/_*", 0),
        ("-z /d/*0", 1),
    ] {
        assert_eq!(
            site.run(&format!("hadoop fs -test {args}")),
            (status, String::new(), String::new()),
            "{args}"
        );
    }
}

#[test]
fn du_and_count_add_up_sizes() {
    let site = Site::new();
    site.write("hdfs/d/sub/big", [0; 1536]);
    assert_eq!(site.ok("-du /d/*0 /d/sub"), "4     4     /d/part-00000\n1536  1536  /d/sub/big\n");
    assert_eq!(site.ok("-du -s -h /d"), "1.5 K  1.5 K  /d\n");
    assert_eq!(site.ok("-count /d"), "           2            4               1545 /d\n");
}

#[test]
fn folders_and_empty_files_come_and_go() {
    let site = Site::new();
    site.fails("-mkdir /d", "mkdir: `/d': File exists");
    site.fails("-mkdir /a/b", "mkdir: `/a/b': No such file or directory");
    site.fails("-mkdir -p /d/_SUCCESS", "mkdir: `/d/_SUCCESS': Is not a directory");
    site.ok("-mkdir -p /d /a/b/");
    site.ok("-touchz /a/b/f /d/_SUCCESS");
    site.fails("-touchz /d/part-00000", "touchz: `/d/part-00000': Not a zero-length file");
    site.fails("-touchz /d", "touchz: `/d': Is a directory");
    site.fails("-rmdir /a/b", "rmdir: `/a/b': Directory is not empty");
    site.fails("-rm /a", "rm: `/a': Is a directory");
    assert_eq!(site.ok("-rm -f -skipTrash /gone /a/b/*"), "Deleted /a/b/f\n");
    site.ok("-rmdir /a/b");
    assert_eq!(site.ok("-rmr /a /d/"), "Deleted /a\nDeleted /d\n");
    assert_eq!(site.names("hdfs"), ["user"]);
}

#[test]
fn modes_and_owners_change() {
    let site = Site::new();
    let mode = |path| fs::metadata(site.path(path)).unwrap().permissions().mode() & 0o777;
    site.ok("-chmod -R u=rwX,go= /d");
    site.ok("-chmod -w /d/_SUCCESS");
    assert_eq!([mode("hdfs/d"), mode("hdfs/d/part-00000"), mode("hdfs/d/_SUCCESS")], [0o700, 0o600, 0o400]);
    site.ok("-chown -R cluster-only:supergroup /d");
    site.fails("-chown cluster-only file:input", "chown: `file:input': No such user or group");
}

#[test]
fn nothing_outside_the_root_is_touched() {
    let site = Site::new();
    symlink(site.path("input"), site.path("hdfs/absolute")).unwrap();
    symlink("../../input", site.path("hdfs/d/relative")).unwrap();
    symlink("../input/local", site.path("hdfs/file")).unwrap();
    let before = fs::metadata(site.path("input/local")).unwrap().permissions();
    for folder in ["/absolute", "/d/relative", "/../input", "../../../input", "/{..,a/b}/input"] {
        for args in [
            "-rm -r @/local",
            "-rm -r @/*",
            "-cat @/local",
            "-mv @/local /taken",
            "-cp @ /taken",
            "-put -f hdfs/d/part-00000 @/local",
            "-mkdir -p @/new",
            "-touchz @/new",
            "-chmod 000 @/local",
            "-getmerge @ merged",
        ] {
            let (status, out, _) = site.run(&format!("hadoop fs {}", args.replace('@', folder)));
            assert_eq!((status, out.as_str()), (1, ""), "{args} {folder}");
        }
    }
    site.fails("-put -f hdfs/d/part-00000 /file", "put: `/file': A link leads out of HDFS");
    site.fails("-rm -r /", "rm: `/': Operation not permitted");
    site.ok("-chmod -R 700 /");
    site.ok(&format!("-rm -r -f input {}", site.path("input").display()));
    site.ok("-rm -r /*");
    assert!(site.names("hdfs").is_empty());
    assert_eq!((site.names("input"), site.read("input/local")), (vec!["local".into()], "mine\n".into()));
    assert_eq!(fs::metadata(site.path("input/local")).unwrap().permissions(), before);
}

#[test]
fn put_copies_files_and_folders() {
    let site = Site::new();
    site.write("input/sub/[deep]", "deep\n");
    site.ok("-put input input");
    site.ok("-copyFromLocal -t 4 input/local input/sub/[deep] /d/");
    assert_eq!(site.ok(r"-cat input/local input/sub/* '/d/\[deep\]'"), "mine\ndeep\ndeep\n");
    site.write("input/local", "new\n");
    site.fails("-put input/local /d", "put: `/d/local': File exists");
    site.fails("-put input/local /no/f", "put: `/no/f': No such file or directory");
    site.fails("-put input/local /no/", "put: `/no': No such file or directory");
    site.fails("-put input/local input/sub /d/local", "put: `/d/local': Is not a directory");
    site.ok("-put -f input");
    site.ok("-appendToFile input/local input/local /d/local");
    site.ok("-moveFromLocal input /moved");
    assert_eq!(site.ok("-cat input/local /d/local /moved/sub/*"), "new\nmine\nnew\nnew\ndeep\n");
    assert!(!site.path("input").exists());
}

#[test]
fn a_file_gets_its_name_only_when_it_is_whole() {
    let site = Site::new();
    let mut put = site.command("hadoop fs -put - /new/f").stdin(Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the copy has begun.
    let content = "line\n".repeat(1 << 19);
    put.stdin.as_mut().unwrap().write_all(content.as_bytes()).unwrap();
    assert!(matches!(&site.names("hdfs/new")[..], [name] if name.starts_with('.')));
    assert!(put.wait().unwrap().success());
    assert_eq!(site.names("hdfs/new"), ["f"]);
    assert!(site.ok("-cat /d/*0 /new/f /d/*1") == format!("a\t1\n{content}b\t22\n"));
    assert_eq!(site.ok("-head /new/f"), content[..1024]);
    assert_eq!(site.ok("-tail /new/f"), content[content.len() - 1024..]);

    let unreadable = File::open(site.path("input")).unwrap();
    let failed = site.command("hadoop fs -put -f - /new/f").stdin(unreadable).output().unwrap();
    assert_eq!(failed.status.code(), Some(1));
    assert_eq!(site.names("hdfs/new"), ["f"]);
    assert!(site.read("hdfs/new/f") == content);
}

#[test]
fn cat_ends_quietly_when_its_reader_does() {
    let site = Site::new();
    site.write("hdfs/big", vec![b'x'; 4 << 20]);
    let mut cat =
        site.command("hadoop fs -cat /big").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = cat.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn get_and_getmerge_write_local_files() {
    let site = Site::new();
    site.ok("-get /d");
    site.fails("-copyToLocal /d/*1 d/part-00000", "copyToLocal: `d/part-00000': File exists");
    assert_eq!(site.read("d/part-00000"), "a\t1\n");
    site.write("hdfs/d/sub/skipped", "x");
    site.ok("-getmerge /d input/local");
    assert_eq!(site.read("input/local"), "a\t1\nb\t22\n");
    site.fails("-getmerge /d /gone input/local", "getmerge: `/gone': No such file or directory");
    assert_eq!(site.read("input/local"), "a\t1\nb\t22\n");
    symlink("/dev/stdout", site.path("stdout")).unwrap();
    assert_eq!(site.ok("-getmerge -nl /d stdout"), "\na\t1\n\nb\t22\n\n");
    let log = File::options().append(true).open(site.path("d/part-00001")).unwrap();
    assert!(site.command("hadoop fs -getmerge /d/*0 stdout").stdout(log).status().unwrap().success());
    assert_eq!(site.read("d/part-00001"), "b\t22\na\t1\n");
}

#[test]
fn mv_renames_and_cp_copies() {
    let site = Site::new();
    site.ok("-cp /d /copy");
    site.ok("-mv /copy /renamed");
    site.ok("-mv /renamed/part-* .");
    site.ok("-mv /renamed /d");
    assert_eq!(site.names("hdfs/user/ann"), ["part-00000", "part-00001"]);
    assert_eq!(site.names("hdfs/d/renamed"), ["_SUCCESS"]);
    site.fails("-mv part-00001 /d/part-00000", "mv: `/d/part-00000': File exists");
    site.fails("-mv /d file:out", "mv: `/d': Does not match target filesystem");
    site.ok("-cp -f -p part-00001 /d/part-00000");
    assert_eq!(site.read("hdfs/d/part-00000"), "b\t22\n");
    assert_eq!(site.ok("-stat %Y part-00001"), site.ok("-stat %Y /d/part-00000"));
}

#[test]
fn no_copy_harms_its_source() {
    let site = Site::new();
    site.fails("-cp -f /d/part-00000 /d", "cp: `/d/part-00000': Is also a source");
    site.fails("-moveFromLocal -f hdfs/d/part-00000 /d", "moveFromLocal: `/d/part-00000': Is also a source");
    site.fails("-getmerge /d hdfs/d/part-00000", "getmerge: `hdfs/d/part-00000': Is also a source");
    site.fails("-appendToFile hdfs/d/part-00000 /d/*0", "appendToFile: `/d/part-00000': Is also a source");
    site.fails("-put hdfs /d", "put: `/d/hdfs': Is a subdirectory of its source");
    site.fails("-mv /d /d", "mv: `/d/d': Is a subdirectory of its source");
    assert_eq!(site.read("hdfs/d/part-00000"), "a\t1\n");

    site.write("hdfs/b/b/f", "outer");
    site.write("hdfs/b/b/b/f", "inner");
    site.fails("-cp -f /b/b /", "cp: `/b/b': Is also a source");
    assert_eq!(site.read("hdfs/b/b/f"), "outer");

    symlink(".", site.path("input/loop")).unwrap();
    assert_eq!(site.run("hadoop fs -moveFromLocal input /in").0, 1);
    assert_eq!((site.names("hdfs/in"), site.read("input/local")), (vec!["local".into()], "mine\n".into()));
}

#[test]
fn text_decodes() {
    let site = Site::new();
    let write = |name: &str, format: OutputFormat, codec| {
        let file = Box::new(File::create(site.path("hdfs/d").join(name)).unwrap());
        let mut writer =
            format.writer(file, Schema { key: Kind::Text, value: Kind::Long }, codec, 1).unwrap();
        writer.record(name.as_bytes(), b"7").unwrap();
        writer.finish().unwrap();
    };
    let text = || OutputFormat::Text { separator: b"\t".to_vec() };
    write("x.bz2", text(), Some(Codec::Bzip2));
    write("xgzip", text(), Some(Codec::Gzip));
    write("xseq", OutputFormat::Sequence { compression: Compression::Block }, Some(Codec::Deflate));
    site.write("hdfs/d/xtext", "SEQUEL\n");
    assert_eq!(site.ok("-text /d/_* /d/x*"), "x.bz2\t7\nxgzip\t7\nxseq\t7\nSEQUEL\n");

    site.write("hdfs/cut.gz", &fs::read(site.path("hdfs/d/xgzip")).unwrap()[..12]);
    let (status, _, err) = site.run("hadoop fs -text /cut.gz");
    assert!(status == 1 && err.starts_with("text: `/cut.gz': "), "{err}");
}

#[test]
fn kill_ends_a_running_job_and_no_other_process() {
    const ID: &str = "job_1700000000000_0001";
    const AS_JOB: &str = "STREAMRUN_TEST_AS_JOB";
    // The test starts itself again, to play the job.
    if std::env::var_os(AS_JOB).is_some() {
        let _job = RunningJob::register(ID).unwrap();
        eprintln!("registered");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let site = Site::new();
    let mut job = Command::new(std::env::current_exe().unwrap());
    job.args(["--nocapture", "kill_ends_a_running_job"]).env(AS_JOB, "1").env("TMPDIR", site.0.path());
    let mut job = job.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(job.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "registered");

    let kill = format!("mapred job -kill {ID}");
    assert_eq!(site.run(&kill), (0, format!("Killed job {ID}\n"), String::new()));
    assert_eq!(job.wait().unwrap().signal(), Some(15));
    // The signal left a stale entry.
    assert_eq!(site.run(&kill), (255, format!("Could not find job {ID}\n"), String::new()));
    assert!(site.run("mapred job -kill ../input/local").2.contains("an id looks like"));
}

#[test]
fn the_upkeep_that_scripts_do_on_a_cluster_passes() {
    let site = Site::new();
    for line in ["-setrep -w 2 /d", "-expunge", "-touch /d/part-00000 /d/new /d", "-touch -c /d/none"] {
        assert_eq!(site.run(&format!("hadoop fs {line}")), (0, String::new(), String::new()), "{line}");
    }
    assert_eq!(site.names("hdfs/d"), ["_SUCCESS", "new", "part-00000", "part-00001"]);
    assert_eq!(site.read("hdfs/d/part-00000"), "a\t1\n");
    assert_eq!(site.run("hadoop fs -setrep 2 /none").0, 1);
    assert_eq!(site.run("hadoop fs -setrep /d /d").0, 255);
    assert_eq!(site.run("hdfs dfsadmin -safemode leave").1, "Safe mode is OFF\n");
    assert_eq!(site.run("hdfs dfsadmin -safemode enter").0, 1);
}
