//! mrjob, luigi and madoop, unchanged, on the stand-ins and on their own local runners.

use std::path::Path;
use std::{env, fs};

use super::Site;
use crate::support::Ran;

/// Names a Python that has the packages of tests/compat/requirements.txt.
const PYTHON: &str = "STREAMRUN_TEST_PYTHON";

fn site() -> Site {
    let site = Site::new();
    for name in ["mrjob_words.py", "mrjob_files.py", "luigi_words.py"] {
        let jobs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/compat");
        site.0.write(name, fs::read(jobs.join(name)).unwrap());
    }
    site.0.write("in/a", "the pear the fig\nplum pear é\n\napple fig date\n").write("in/b", "lime pear\n");
    site.0.write("stop.txt", "the\n");
    site
}

/// Runs a shell line in which `python` is that Python.
fn with_python(site: &Site, line: &str) -> Ran {
    let python = env::var(PYTHON).unwrap_or_else(|_| panic!("set {PYTHON}"));
    let folder = Path::new(&python).parent().unwrap().display();
    site.sh(&format!("unset HADOOP_HOME; export HOME=$PWD PATH='{folder}':$PATH LC_ALL=C.UTF-8; {line}"))
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn mrjob_gives_what_its_local_runner_gives() {
    let site = site();
    let [local, ours] = ["local", "hadoop"].map(|runner| {
        with_python(&site, &format!("python mrjob_words.py -r {runner} in"))
            .succeeds()
            .says(&["\twords\n\t\tkept=10\n\t\tstopped=2\n", "\twords\n\t\tgroups=3\n"])
    });
    assert_eq!(sorted(&ours.stdout), sorted(&local.stdout));
    assert!(ours.stdout.contains(r#"["\u00e9", "apple", "date", "lime", "plum"]"#), "{}", ours.stdout);
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn mrjob_fetches_whole_files_inside_its_tasks() {
    let ran = with_python(&site(), "python mrjob_files.py -r hadoop in/a in/b").succeeds();
    assert_eq!(sorted(&ran.stdout), ["\"a\"\t46", "\"b\"\t10"]);
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn mrjob_finds_the_probable_cause_of_a_failure() {
    let ran = with_python(&site(), "echo poison | python mrjob_words.py -r hadoop").fails(&[]);
    let (_, cause) = ran.stderr.split_once("Probable cause of failure:").expect(&ran.stderr);
    assert!(cause.contains("ValueError: a poisoned line"), "{cause}");
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn luigi_gives_what_its_local_runner_gives() {
    let site = site();
    site.0.write("luigi.cfg", "[hadoop]\nstreaming-jar = streaming.jar\n[retcode]\ntask_failed = 1\n");
    for place in ["", "--on-hdfs"] {
        with_python(&site, &format!("python -m luigi --module luigi_words Groups --local-scheduler {place}"))
            .succeeds();
    }
    let ours = site.sh("hadoop fs -cat '/luigi/groups/part-*'").succeeds();
    assert_eq!(sorted(&ours.stdout), sorted(&site.0.read("local/groups")));
    assert_eq!(sorted(&ours.stdout), ["1\tapple,date,plum,é", "2\tfig,pear"]);
}

#[test]
#[ignore = "needs STREAMRUN_TEST_PYTHON"]
fn madoops_example_gives_what_madoop_gives() {
    let site = site();
    let job = "-input example/input -output out -mapper example/map.py -reducer example/reduce.py";
    with_python(&site, &format!("madoop --example && madoop {job}")).succeeds();
    with_python(&site, &format!("hadoop fs -put example example && hadoop jar hadoop-streaming.jar {job}"))
        .succeeds();
    let [theirs, ours] =
        ["cat out/part-*", "hadoop fs -cat 'out/part-*'"].map(|line| site.sh(line).succeeds());
    // madoop leaves out the tab that Hadoop adds to a line without one.
    assert_eq!(sorted(&ours.stdout.replace("\t\n", "\n")), sorted(&theirs.stdout));
    assert!(ours.stdout.contains("Hello 2\t\n"), "{}", ours.stdout);
}
