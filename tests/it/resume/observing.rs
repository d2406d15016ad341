//! All that a stage used is seen, and seeing it changes nothing.

use super::Project;

const JOB: &str = "-input in -mapper ./map.sh -reducer NONE";

fn project(body: &str) -> Project {
    let project = Project::new();
    project.file("in", "x\n").script("project/map.sh", &format!("echo map >> $STARTS; cat\n{body}"));
    project
}

#[test]
fn each_kind_of_use_is_a_reason_to_run() {
    let kinds = [
        ("sh -c 'cat $OUTSIDE/table'", "echo 1 > table", "echo 2 > table", "table changed"),
        ("[ -e $OUTSIDE/conf ] && echo found; true", ":", ": > conf", "conf is new"),
        ("[ -x $OUTSIDE/tool ] && echo runs; true", ": > tool", "chmod +x tool", "tool changed"),
        ("ls $OUTSIDE", ": > a", ": > b", "b is new"),
        ("cd $OUTSIDE; cat link", "echo 1 > a; echo 2 > b; ln -s a link", "ln -sf b link", "link changed"),
        (
            "cd $OUTSIDE/now; cat t",
            "mkdir a b; echo 1 > a/t; echo 2 > b/t; ln -s a now",
            "ln -sfn b now",
            "now changed",
        ),
        ("readlink $OUTSIDE/link", "ln -s a link", "ln -sf b link", "link changed"),
        (
            "d=$(mktemp -d); ln -s $OUTSIDE $d/l; cat $d/l/t; rm -r $d",
            "echo 1 > t",
            "echo 2 > t",
            "t changed",
        ),
        ("mkdir -p $OUTSIDE/rules; ls $OUTSIDE/rules", ":", ": > rules/a", "rules"),
        (
            "$OUTSIDE/tool",
            "cp /bin/echo by; echo \"#!$PWD/by\" > tool; chmod +x tool",
            "cp /bin/true by",
            "by changed",
        ),
    ];
    for (body, before, change, reason) in kinds {
        let project = project(body);
        project.edit(&format!("cd $OUTSIDE; {before}"));
        project.resume_starts(JOB, "map");
        project.resume(JOB);
        project.resume_starts(JOB, "");
        project.edit(&format!("cd $OUTSIDE; {change}"));
        project.resume_starts(JOB, "map").says(&[reason]);
    }
}

#[test]
fn a_module_counts_and_so_does_one_that_shadows_another() {
    let (project, job) =
        (project(""), "-input in -mapper 'python3 map.py' -reducer NONE -report report.json");
    project.file("rates.py", "RATE = 2\n").file(
        "map.py",
        "import os, sys, rates, colorsys\nsys.stdin.read()\nprint(rates.RATE, colorsys.ONE_THIRD)\n\
         for log in 'own.log', os.environ['STARTS']:\n    with open(log, 'a') as file: file.write('map\\n')\n",
    );
    project.resume_starts(job, "map");
    project.edit(": > .map.py.swp; : > map.py~");
    project.resume_starts(job, "");
    project.file("rates.py", "RATE = 300\n").resume_starts(job, "map").says(&["rates.py changed"]);
    project.file("colorsys.py", "ONE_THIRD = 0\n").resume_starts(job, "map").says(&["colorsys.py is new"]);
}

#[test]
fn only_the_shipped_files_that_were_used_count() {
    let (project, job) =
        (project("cat used unpacked/inner"), format!("{JOB} -files used,unused -archives a.tar#unpacked"));
    project.edit("echo 1 | tee used unused inner; tar cf a.tar inner");
    project.resume_starts(&job, "map");
    project.file("unused", "2").resume_starts(&job, "");
    project.file("used", "2\n").resume_starts(&job, "map").says(&["used changed"]);
    project.edit("echo 2 > inner; tar cf a.tar inner");
    project.resume_starts(&job, "map").says(&["inner changed"]);
}

#[test]
fn what_a_stage_makes_for_itself_is_no_input() {
    let project =
        project("t=$(mktemp); echo a > $t; cat $t; rm $t; echo b > scratch; cat scratch; echo c >> log");
    project.resume_starts(JOB, "map");
    project.resume_starts(JOB, "");
}

#[test]
fn a_task_that_changes_what_it_reads_is_not_kept() {
    for body in ["n=$(cat count); echo x$n > count", "echo x >> count; wc -l < count"] {
        let project = project(body);
        project.file("count", "x\n");
        for _ in 0..2 {
            let (started, ran) = project.starts(&format!("streamrun {JOB} -output out -resume"));
            ran.succeeds().says(&["cannot keep a map task", "count"]);
            assert_eq!(started, "map");
        }
    }
}

#[test]
fn an_observed_stage_has_its_own_signals_children_and_status() {
    let project = project(
        "trap 'echo got' USR1; kill -USR1 $$; (echo child) & wait; \
         (while kill -CONT $$; do sleep 0.05; done) > /dev/null 2>&1 & kill -STOP $$; kill $!; echo on",
    );
    project.resume_starts(JOB, "map");
    assert_eq!(project.read("project/out/part-00000"), "x\t\ngot\t\nchild\t\non\t\n");
    let failing = "streamrun -input in -mapper \"sh -c 'kill -SEGV \\$\\$'\" -resume";
    project.run(failing).fails(&["SIGSEGV", "-resumeWatch folders"]);
}

#[test]
fn unobserved_work_depends_on_its_folder() {
    let project = project("cat sub/table");
    project.file("sub/table", "1\n").script("project/reduce.sh", "echo reduce >> $STARTS; cat");
    let job = "-input in -mapper ./map.sh -reducer ./reduce.sh -resumeWatch folders";
    project.resume_starts(job, "map reduce").says(&["not observed"]);
    project.edit("touch sub/table");
    project.resume_starts(job, "");
    project.edit("echo '# more' >> reduce.sh");
    project.resume_starts(job, "reduce");
    project.file("sub/table", "2\n").resume_starts(job, "map reduce").says(&["sub/table changed"]);
}

#[test]
fn a_stage_that_cannot_be_traced_falls_under_the_folder_rule() {
    let project = project("cat table");
    // A process has only one tracer.
    let inner = format!("streamrun {JOB} -output out -resume -resumeIgnore 'map*'");
    project.file("table", "1\n").write("outside/inner.sh", format!("cat; {inner}"));
    let nested = "streamrun -force all -input in -mapper \"sh $OUTSIDE/inner.sh\" -resumeDir $OUTSIDE/store";
    assert_eq!(project.starts(nested).0, "map");
    let (started, ran) = project.file("table", "2\n").starts(nested);
    ran.succeeds().says(&["not observed", "table changed"]);
    assert_eq!((started.as_str(), project.read("project/out/part-00000").as_str()), ("map", "x\t\n2\t\n"));
}

#[test]
fn other_jobs_outputs_count_for_a_stage_that_reads_them() {
    let make = |name| format!("echo {name}$$ | streamrun -output {name} -overwrite -mapper cat");
    let listing = project("cat day*/part*");
    listing.edit(&make("day1"));
    listing.resume_starts(JOB, "map");
    listing.edit(&make("day2"));
    listing.resume_starts(JOB, "map");

    let (naming, job) = (project("cat table/part*"), format!("{JOB} -resumeWatch folders"));
    for (output, starts) in [("table", "map"), ("other", ""), ("table", "map")] {
        naming.edit(&make(output));
        naming.resume_starts(&job, starts);
    }
}

#[test]
fn a_new_folder_among_the_shipped_ones_counts() {
    let (project, job) = (project("ls lib"), format!("{JOB} -files lib"));
    project.file("lib/a", "").resume_starts(&job, "map");
    project.edit("mkdir lib/new");
    project.resume_starts(&job, "map");
}

#[test]
fn a_file_that_appears_while_a_stage_looks_for_it_is_noticed() {
    let project = project("[ -e conf ]; echo > $OUTSIDE/looked; read go < $OUTSIDE/go; cat conf");
    project.edit("mkfifo $OUTSIDE/looked $OUTSIDE/go");
    let appear = "read looked < $OUTSIDE/looked; echo 1 > conf; echo > $OUTSIDE/go; wait";
    project.run(&format!("streamrun {JOB} -output out -resume & {appear}")).says(&["conf appeared"]);
}
