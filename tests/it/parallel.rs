//! `-parallel`, `-joinFiles` and the workers' numbers.

use crate::support::Sandbox;

/// Logs each process's lines in `log/ATTEMPT`, and copies them.
const LOGGED: &str = r#"'sh -c "tee log/$mapreduce_task_attempt_id"'"#;
const RANDOM_CUTS: &str = "-parallel -workers 3 -D streamrun.parallel.random.cuts=1";

fn with_numbers(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh(&format!("mkdir log; seq -w {count} | sed 's/$/\\tv/' > in")).succeeds();
    sandbox
}

fn logs(sandbox: &Sandbox) -> Vec<String> {
    let mut logs: Vec<_> =
        sandbox.names("log").iter().map(|name| sandbox.read(format!("log/{name}"))).collect();
    logs.sort();
    logs
}

/// Each process had neighbouring lines, none had none, and together they had all.
#[track_caller]
fn count_ranges(sandbox: &Sandbox) -> usize {
    let logs = logs(sandbox);
    assert!(logs.iter().all(|log| !log.is_empty()), "a process had no input");
    assert!(logs.concat() == sandbox.read("in"), "the ranges are not the input");
    sandbox.sh("rm -rf log/* out").succeeds();
    logs.len()
}

#[test]
fn a_small_input_is_shared_evenly_however_it_comes() {
    let sandbox = with_numbers(400);
    sandbox.sh("gzip -k in; bzip2 -k in; iconv -t UTF-16 in > wide").succeeds();
    for (before, input) in [
        ("", "-input in"),
        ("cat in |", ""),
        ("(cat in; sleep 0.5) |", ""),
        ("", "< in"),
        ("", "-input in.gz"),
        ("", "-input in.bz2"),
        ("", "-input wide"),
    ] {
        sandbox
            .sh(&format!("{before} streamrun -parallel map -workers 4 -mapper {LOGGED} {input}"))
            .prints(&sandbox.read("in"));
        assert!(logs(&sandbox).iter().all(|log| log.lines().count() <= 105), "{before}{input}");
        assert!(count_ranges(&sandbox) >= 4, "{before}{input}");
    }
}

#[test]
fn no_process_is_started_for_an_empty_range() {
    let sandbox = with_numbers(3);
    sandbox.sh(&format!("streamrun -parallel -workers 16 -input in -mapper {LOGGED}")).succeeds();
    assert_eq!(count_ranges(&sandbox), 3);
    sandbox
        .sh(&format!("streamrun -parallel -workers 16 -input in -mapper cat -reducer {LOGGED}"))
        .succeeds();
    assert_eq!(count_ranges(&sandbox), 3);
}

#[test]
fn nothing_is_cut_that_was_not_stated() {
    let sandbox = with_numbers(400);
    for (flags, mappers, reducers) in
        [("", 1, 1), ("-parallel map", 4, 1), ("-parallel reduce", 1, 4), ("-D streamrun.parallel=map", 4, 1)]
    {
        sandbox.sh(&format!("streamrun {flags} -workers 4 -input in -mapper {LOGGED}")).succeeds();
        assert_eq!(count_ranges(&sandbox).min(4), mappers, "{flags}");
        sandbox
            .sh(&format!("streamrun {flags} -workers 4 -input in -mapper cat -reducer {LOGGED}"))
            .succeeds();
        assert_eq!(count_ranges(&sandbox).min(4), reducers, "{flags}");
    }
}

/// The first line's process waits until another has had a line from near the end of its even share.
#[test]
fn an_idle_worker_takes_over_the_end_of_a_range_that_stalls() {
    let sandbox = with_numbers(4000);
    sandbox.script(
        "stall",
        r#"while read -r key value; do
        [ $key = 0100 ] && until [ -e taken ]; do sleep 0.01; done
        [ $key = 1900 ] && : > taken
        printf '%s\t%s\n' $key $value
    done"#,
    );
    sandbox.sh("gzip -k in").succeeds();
    for stages in [
        "-input in -mapper ./stall",
        "-input in.gz -mapper ./stall",
        "-input in -mapper cat -reducer ./stall",
        "-input in -mapper cat -mapper ./stall -reducer NONE",
    ] {
        let job =
            format!("rm -f taken; streamrun -parallel -workers 2 {stages} -D mapreduce.task.timeout=20000");
        sandbox.sh(&job).prints(&sandbox.read("in"));
    }
}

#[test]
fn a_process_runs_on_through_the_splits_of_its_file() {
    let sandbox = with_numbers(400);
    sandbox
        .sh(&format!("streamrun -parallel -workers 1 -splitSize 100 -input in -mapper {LOGGED}"))
        .succeeds();
    assert_eq!(count_ranges(&sandbox), 1);
}

#[test]
fn every_kind_of_output_has_the_bytes_of_the_job_without_the_flag() {
    let sandbox = with_numbers(3000);
    let gzip = "-D mapreduce.output.fileoutputformat.compress=true -D mapreduce.output.fileoutputformat.compress.codec=GzipCodec";
    let sequence = "-outputformat SequenceFileOutputFormat";
    let by_key = "-mapper 'cut -c 4-' -outputByKey";
    let offsets = "-D stream.map.input.ignoreKey=false";
    for shape in [
        "-reducer NONE -splitSize 8000",
        "-reducer cat -numReduceTasks 2",
        "-reducer cat -numReduceTasks 2 -partitioner range",
    ] {
        for format in ["", gzip, sequence, by_key, offsets, "-lazyOutput -skipHeader 7"] {
            let job = format!("streamrun -input in -mapper cat {shape} {format}");
            sandbox.sh(&format!("rm -rf plain cut; {job} -output plain && {job} {RANDOM_CUTS} -output cut && diff -r plain cut")).succeeds();
        }
        let job = format!("streamrun -input in -mapper cat {shape} {gzip} -D mapreduce.reduce.maxattempts=2");
        sandbox.sh(&format!("{job} > printed && {job} {RANDOM_CUTS} | cmp - printed")).succeeds();
    }
}

#[test]
fn a_retry_covers_its_range_as_it_was_last_cut() {
    let sandbox = with_numbers(3000);
    sandbox.script(
        "flaky",
        r#"awk '{ print; print "reporter:counter:Own,lines,1" > "/dev/stderr" }'
        case $mapreduce_task_attempt_id in *0) exit 1; esac"#,
    );
    sandbox.sh("gzip -k in").succeeds();
    let attempts = "-D mapreduce.map.maxattempts=2 -D mapreduce.reduce.maxattempts=2";
    for stages in [
        "-input in -mapper ./flaky",
        "-input in.gz -mapper ./flaky -reducer NONE",
        "-input in -mapper cat -reducer ./flaky",
    ] {
        let job =
            format!("rm -rf out; streamrun {RANDOM_CUTS} {attempts} {stages} -output out && cat out/part-*");
        sandbox.sh(&job).prints(&sandbox.read("in")).says(&["\nlines=3000\n", "Map input records=3000\n"]);
    }
}

#[test]
fn bad_lines_are_found_and_skipped_in_any_range() {
    let sandbox = with_numbers(600);
    sandbox.sh("gzip -k in").succeeds();
    for input in ["in", "in.gz"] {
        let job = format!("rm -rf out; streamrun {RANDOM_CUTS} -input {input} -output out");
        sandbox
            .sh(&format!("{job} -mapper 'awk \"/^555/ {{ exit 1 }} 1\"' -bisect"))
            .fails(&[&format!("{input}:555: 555\tv")]);
        let skipping = format!(
            "{job} -mapper 'awk \"/^[135]55/ {{ exit 1 }} 1\"' -skipBad 3 && cat out/_skipped && wc -l < out/part-00000"
        );
        sandbox.sh(&skipping).prints("155\tv\n355\tv\n555\tv\n597\n");
    }
}

#[test]
fn each_range_has_side_files_and_kept_files_of_its_own() {
    let sandbox = with_numbers(300);
    sandbox.script("side", r#"tee "${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition-$mapreduce_task_attempt_id""#);
    let job = "streamrun -parallel -workers 3 -input in -output out -mapper ./side -keep kept";
    sandbox
        .sh(&format!("{job} && sort out/side-0-* | cmp - in && sort kept/map-*/mapper.in | cmp - in"))
        .succeeds();
}

#[test]
fn keys_that_are_not_neighbours_are_not_cut_and_the_advice_says_why() {
    let sandbox = with_numbers(300);
    let by_second = "-D stream.num.map.output.key.fields=2 -partitioner KeyFieldBasedPartitioner -D mapreduce.partition.keypartitioner.options=-k2,2";
    let job = format!("streamrun -parallel -workers 4 -input in -mapper cat -reducer 'wc -l' {by_second}");
    sandbox.sh(&job).prints("300\t\n").says(&["advice", "not neighbours"]);
}

#[test]
fn joined_files_share_processes_and_keep_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.script("map", "echo \"${mapreduce_map_input_file:-none}\" >> starts; cat");
    let lines: Vec<_> = (100..160).map(|number| format!("{number}\tv")).collect();
    lines.iter().for_each(|line| _ = sandbox.write(format!("in/{}", &line[..3]), line));
    for (flags, most) in [("", 1), ("-parallel", 8)] {
        sandbox
            .sh(&format!("rm -f starts; streamrun -joinFiles {flags} -workers 2 -input in -mapper ./map"))
            .prints(&(lines.join("\n") + "\n"));
        let starts = sandbox.read("starts");
        assert!(starts.lines().all(|name| name == "none") && starts.lines().count() <= most, "{starts}");
    }
}

#[test]
fn asking_for_more_mappers_makes_splits_smaller() {
    let sandbox = with_numbers(400);
    for input in ["-input in", "< in"] {
        let job = format!(
            "streamrun -D mapreduce.job.maps=4 -mapper 'printenv mapreduce_job_maps' -reducer NONE {input}"
        );
        sandbox.sh(&job).prints(&"4\t\n".repeat(4));
    }
}

/// All three tasks wait for one another, so they hold their numbers at once.
#[test]
fn running_tasks_have_different_worker_numbers() {
    let sandbox = with_numbers(300);
    sandbox.script(
        "meet",
        r#"mkdir log/$STREAMRUN_WORKER || exit 1
        until [ $(ls log | wc -l) = 3 ]; do sleep 0.01; done"#,
    );
    sandbox.sh("streamrun -workers 3 -D mapreduce.job.maps=3 -input in -mapper ./meet").succeeds();
    assert_eq!(sandbox.names("log"), ["0", "1", "2"]);
}

#[test]
fn own_code_is_cut_without_the_flag() {
    let sandbox = Sandbox::new();
    sandbox.sh("seq -f '%0100.0f' 100000 > in").succeeds();
    sandbox.sh("streamrun -workers 2 -input in -mapper bundled:split -reducer bundled:sum -output out -report r.json && cut -f 1 out/part-00000 | cmp - in").succeeds();
    let report: serde_json::Value = serde_json::from_str(&sandbox.read("r.json")).unwrap();
    let tasks = report["jobs"][0]["tasks"].as_array().unwrap();
    for phase in ["map", "reduce"] {
        assert!(tasks.iter().any(|task| task["phase"] == phase && task["range"] != 0), "{phase}");
    }
    assert_eq!(report["jobs"][0]["partitions"][0]["records"], 100_000);
}

#[test]
fn check_names_the_widest_safe_flag_and_refuses_an_unsafe_one() {
    let sandbox = with_numbers(60);
    sandbox.sh("gzip -k in").succeeds();
    let check = |flags: &str| sandbox.sh(&format!("streamrun check -fixedReducers {flags}"));
    for (stages, ending, unsafe_flag) in [
        ("-input in -mapper cat -reducer cat", "is -parallel\n", None),
        ("-input in -mapper cat -reducer 'wc -l'", "is -parallel map\n", Some("-parallel reduce")),
        ("-input in.gz -mapper 'sed 1d' -reducer cat", "is -parallel reduce\n", Some("-parallel map")),
        (
            "-input in.gz -mapper 'sed 1d' -reducer 'wc -l'",
            "no form of -parallel is safe\n",
            Some("-parallel"),
        ),
    ] {
        let said = check(stages).succeeds().stdout;
        assert!(said.ends_with(ending), "{said}");
        match unsafe_flag {
            Some(flag) => drop(check(&format!("{stages} {flag}")).fails(&["input changes the result"])),
            None => drop(check(&format!("{stages} -parallel")).succeeds()),
        }
    }
}

#[test]
fn check_refuses_stages_that_give_another_result_on_several_workers() {
    let sandbox = with_numbers(60);
    sandbox.script("shy", r#"[ $STREAMRUN_WORKER = 0 ] && cat || cat > /dev/null"#);
    sandbox.sh("streamrun check -input in -mapper ./shy").fails(&["one worker and several disagree"]);
}

#[test]
fn groups_stay_whole_if_their_keys_are_longer_than_a_boundary() {
    let sandbox = Sandbox::new();
    let key = |number: usize| format!("{}{}{}", number % 7, "x".repeat(1020 + number % 9), number % 3);
    sandbox.write("in", String::from_iter((0..600).map(|number| format!("{}\t{number}\n", key(number)))));
    for order in ["", "-sortBy 1r,2n", "-sortBy 1,2nr"] {
        let job = format!(r#"streamrun -input in -mapper cat -reducer "sh -c 'cut -f1 | uniq -c'" {order}"#);
        let whole = sandbox.sh(&job).succeeds().stdout;
        assert_eq!(whole.lines().count(), 63);
        sandbox.sh(&format!("{job} {RANDOM_CUTS}")).prints(&whole);
    }
}

#[test]
fn own_code_starts_with_a_workers_whole_share_of_a_file() {
    let sandbox = with_numbers(4000);
    let job = "streamrun -input in -splitSize 2K -workers 2 -verbose -reducer cat -mapper";
    sandbox.sh(&format!("{job} NONE")).prints(&sandbox.read("in")).says(&["map phase started, with 2 tasks"]);
    sandbox.sh(&format!("{job} cat")).says(&["map phase started, with 14 tasks"]);
    let files =
        "mkdir files; split -l 1000 in files/; streamrun -input files -workers 2 -verbose -mapper NONE";
    sandbox.sh(files).says(&["map phase started, with 4 tasks"]);
}
