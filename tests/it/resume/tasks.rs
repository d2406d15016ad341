//! Which tasks run again.

use super::Project;

const JOB: &str = "-input in -mapper 'sh map.sh' -reducer 'sh reduce.sh'";

fn project() -> Project {
    let project = Project::new();
    project
        .file(
            "map.sh",
            "echo ${map_input_file##*/} >> $STARTS; echo reporter:counter:own,files,1 >&2; exec rev\n",
        )
        .file("reduce.sh", "echo reduce >> $STARTS; exec uniq -c\n")
        .edit("mkdir in; seq 100 > in/a; seq 50 200 > in/c");
    project
}

#[test]
fn only_what_an_edit_touches_runs() {
    let project = project();
    project.resume_starts(JOB, "a c reduce");
    let stamps = || project.run("stat -c '%i %z' out out/*").succeeds().stdout;
    let before = stamps();
    project.edit("touch in/a map.sh");
    project.resume_starts(JOB, "").says(&["map: 2 of 2 tasks reused", "out is up to date"]);
    assert_eq!(stamps(), before);
    project.edit("touch out/*");
    project.resume_starts(JOB, "");
    project.edit("seq 7 > in/b");
    project.resume_starts(JOB, "b reduce").says(&["map: 2 of 3 tasks reused; in/b is new"]);
    project.edit("sed -i 's/ -c//' reduce.sh");
    project.resume_starts(JOB, "reduce").says(&["reduce.sh changed"]);
    project.edit("echo '# the same output' >> map.sh");
    project.resume_starts(JOB, "a b c");
    project.resume_starts(&format!("{JOB} -numReduceTasks 2 -combiner cat"), "reduce reduce");
    project.resume_starts(&format!("{JOB} -force all"), "a b c reduce");
}

#[test]
fn of_a_longer_file_only_the_end_is_mapped() {
    let (project, job) = (project(), "-input in/a -splitSize 2000 -mapper 'sh map.sh' -reducer NONE");
    project.edit("seq 1000 2599 > in/a");
    project.resume_starts(job, "a a a a");
    project.edit("seq 100 >> in/a");
    project.resume_starts(job, "a a");
    // The first split reads the line that starts at its end.
    project.edit("sed -i s/1400/xxxx/ in/a");
    project.resume_starts(job, "a");
}

#[test]
fn finished_splits_outlive_a_failure_and_a_kill() {
    for end in ["exit 1", "kill -9 $PPID; sleep 100"] {
        let project = project();
        project.edit("for name in $(seq 10 49); do echo $name > in/b$name; done; touch $OUTSIDE/broken");
        let stage = "name=${map_input_file##*/}; echo $name >> $STARTS; cat";
        project.file(
            "map.sh",
            &format!("{stage}\nif [ $name = c ] && [ -e $OUTSIDE/broken ]; then {end}; fi\n"),
        );
        assert_ne!(project.run(&format!("streamrun {JOB} -workers 1 -output out -resume")).code, Some(0));
        project.edit("rm $OUTSIDE/broken");
        project.resume_starts(JOB, "c reduce");
    }
}

#[test]
fn ranges_are_kept_as_their_split() {
    let project = project();
    project.edit("seq 30000 > in/a; seq 20000 | gzip > in/b.gz");
    let job = format!("{JOB} -parallel -workers 4 -D streamrun.parallel.random.cuts=1");
    let job = job.replace("map.sh", "plain.sh");
    project.file("plain.sh", "echo map >> $STARTS; exec rev");
    let (started, _) = project.resume(&job);
    assert!(started.matches("map").count() > 3 && started.matches("reduce").count() > 1, "{started}");
    project.edit("rm -r out");
    project.resume_starts(&job, "");
}

#[test]
fn side_files_come_back() {
    let project = project();
    let write =
        r#"dir=${mapreduce_task_output_dir#file:}/sub; mkdir $dir; wc -l > $dir/${map_input_file##*/}"#;
    project.file("map.sh", &format!("echo map >> $STARTS; {write}"));
    project.resume_starts(JOB, "map map reduce");
    project.edit("rm -r out");
    project.resume_starts(JOB, "");
    assert_eq!(project.read("project/out/sub/a").trim(), "100");
}

#[test]
fn a_variable_of_the_task_counts_only_if_it_is_named() {
    let project = project();
    project.file("map.sh", "echo map >> $STARTS; cat > /dev/null; echo $mapred_task_partition");
    project.resume_starts(JOB, "map map reduce");
    project.edit("seq 3 > in/b");
    project.resume_starts(JOB, "map map reduce").says(&["$mapreduce_task_partition changed"]);
}

#[test]
fn the_environment_counts_and_is_not_stored() {
    let project = project();
    let starts = |variables| {
        project.starts(&format!("{variables} streamrun {JOB} -output out -resume -resumeIgnore 'CI_*'"))
    };
    assert_eq!(starts("DAY=monday-value").0, "a c reduce");
    assert_eq!(starts("DAY=monday-value TERM=other CI_RUN=2").0, "");
    let (started, ran) = starts("DAY=tuesday-value");
    assert_eq!(started, "a c reduce");
    ran.says(&["$DAY changed"]);
    project.run("! grep -r day-value $XDG_CACHE_HOME $XDG_STATE_HOME").succeeds();
}

#[test]
fn a_printed_job_reuses_files_but_never_stdin() {
    let project = project();
    let (_, first) = project.starts(&format!("streamrun {JOB} -resume"));
    let (started, again) = project.starts(&format!("streamrun {JOB} -resume"));
    again.prints(&first.stdout);
    assert_eq!(started, "");
    for _ in 0..2 {
        assert_eq!(project.starts("streamrun -mapper 'sh map.sh' -output out -resume < in/a").0, "stdin");
    }
}

#[test]
fn an_output_is_replaced_only_as_it_was_left() {
    let project = project();
    project.resume(JOB);
    project.edit("echo mine > out/notes; seq 3 > in/b");
    project.run(&format!("streamrun {JOB} -output out -resume")).fails(&["notes", "-overwrite"]);
    assert_eq!(project.read("project/out/notes"), "mine\n");
}

#[test]
fn a_flow_stops_at_an_output_that_came_out_the_same() {
    let project = project();
    let script = |name: &str, body: &str| {
        project.file(&format!("{name}.sh"), &format!("echo {name} >> $STARTS; {body}"))
    };
    ["first", "second", "third"].iter().for_each(|name| _ = script(name, "cat"));
    project.file(
        "flow.toml",
        "[jobs.a]\ninput = 'in/a'\nmapper = 'cat'\ncombiner = 'sh first.sh'\nreducer = 'cat'\n[jobs.b]\ninput = '${jobs.a}'\nmapper = 'sh second.sh'\n\
         [jobs.c]\ninput = '${jobs.b}'\nmapper = 'sh third.sh'\noutput = 'out'\n",
    );
    let starts = |flags| {
        let (started, ran) = project.starts(&format!("streamrun flow {flags}"));
        ran.succeeds();
        started
    };
    assert_eq!(starts("-resume"), "first second third");
    script("third", "rev");
    assert_eq!(starts("-resume"), "third");
    script("first", "cat -");
    assert_eq!(starts("-resume"), "first");
    assert_eq!(starts("-force b"), "second third");
    assert_eq!(starts("-overwrite"), "first second third");
    project.run("streamrun flow -force d").fails(&["no job d"]);
}

#[test]
fn work_that_was_cut_does_not_serve_a_run_without_parallel() {
    let (project, job) = (project(), "-input in/a -workers 2 -mapper 'wc -l'");
    project.edit(&format!("streamrun {job} -parallel map -output out -resume"));
    project.resume(job).1.says(&["under -parallel"]);
}
