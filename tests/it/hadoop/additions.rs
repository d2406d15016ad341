//! What would take Java under Hadoop.

use super::{BY_FIELDS, OPTIONS, job, job_in};
use crate::support::Sandbox;

fn parts(sandbox: &Sandbox) -> Vec<String> {
    let names = sandbox.names("out").into_iter().filter(|name| name.starts_with("part-"));
    names.map(|name| sandbox.read(format!("out/{name}"))).collect()
}

#[test]
fn a_program_partitions_by_the_records_and_the_number_of_reducers() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "d\t3\nc\t5\nb\t0\na\t2\n").script("place", r#"awk -v n="$1" '{ print $2 % n }'"#);
    job_in(&sandbox, "-input in -mapper cat -partitioner ./place -numReduceTasks 3").succeeds();
    assert_eq!(parts(&sandbox), ["b\t0\nd\t3\n", "", "a\t2\nc\t5\n"]);
}

#[test]
fn a_partitioner_must_print_one_valid_number_for_each_record() {
    for (body, cause) in [
        ("echo 0", "1 partition numbers for 2 records"),
        ("echo 0; echo 0; echo 0", "more lines"),
        ("echo 0; echo 2", "not a number from 0 to 1"),
        ("echo 0; echo 0; exit 3", "partitioner failed"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in", "a\nb\n").script("place", body);
        job_in(&sandbox, "-input in -mapper cat -partitioner ./place -numReduceTasks 2").fails(&[cause]);
    }
}

#[test]
fn range_parts_are_one_sorted_whole_balanced_and_the_same_on_every_run() {
    let sandbox = Sandbox::new();
    sandbox.write("in", String::from_iter((0..20_000).map(|n| format!("{}\tv\n", n * 7919 % 20_000))));
    let sorted = String::from_iter((0..20_000).rev().map(|n| format!("{n}\tv\n")));
    let ways = ["range -workers 1", "org.apache.hadoop.mapred.lib.TotalOrderPartitioner -workers 3"];
    let [one, other] = ways.map(|way| {
        let order = format!("{BY_FIELDS} {OPTIONS}=-nr");
        job_in(
            &sandbox,
            &format!("-input in -splitSize 16K -mapper cat -numReduceTasks 4 {order} -partitioner {way}"),
        )
        .prints(&sorted);
        parts(&sandbox)
    });
    assert_eq!(one, other);
    assert!(one.iter().all(|part| (4000..6000).contains(&part.lines().count())));
}

#[test]
fn a_header_is_skipped_in_each_file_and_not_in_each_split() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a", "a long header\nunits\n1\n2\n3\n")
        .write("in/b", "header\r\nunits\r\n4")
        .write("in/c", "short\n");
    sandbox.sh(r"printf 'h\nh\n5\n' | gzip > in/d.gz").succeeds();
    for size in ["3", "1M"] {
        job_in(&sandbox, &format!("-input in -skipHeader 2 -splitSize {size} -mapper cat"))
            .prints("1\t\n2\t\n3\t\n4\t\n5\t\n");
    }
}

#[test]
fn output_by_key_gives_each_key_a_folder_of_its_own_inside_the_output() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "a\t1\n../up\t2\n..\t3\n\t4\na\t5\n_SUCCESS\t6\n%2E.\t7\n");
    sandbox.sh("streamrun -input in -output out -mapper cat -outputByKey").succeeds();
    assert_eq!(sandbox.names(""), ["in", "out"]);
    assert_eq!(
        sandbox.names("out"),
        ["%252E.", "%2E.", "%2E.%2Fup", "%5FSUCCESS", "%empty", "_SUCCESS", "a"]
    );
    assert_eq!(sandbox.read("out/a/part-00000"), "1\n5\n");
}

#[test]
fn java_that_would_change_the_result_is_refused_by_name() {
    for flag in [
        "-mapper",
        "-combiner",
        "-reducer",
        "-partitioner",
        "-inputformat",
        "-outputformat",
        "-inputreader",
        "-D mapred.output.key.comparator.class",
        "-D mapred.output.value.groupfn.class",
        "-D mapred.output.compress=true -D mapred.output.compression.codec",
    ] {
        job("x\n", &format!("-mapper cat {flag}=com.example.Mine")).fails(&["com.example.Mine"]);
    }
}
