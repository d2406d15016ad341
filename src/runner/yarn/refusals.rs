//! What would give another result under Hadoop, and so is refused.

use crate::engine::plan::Plan;
use crate::format::codec::Codec;
use crate::format::input::InputFormat;
use crate::format::kind::{Kind, Schema};
use crate::format::output::OutputFormat;
use crate::job::{Chain, Decoding, Encoding, Link, Order, Partitioner, Settings, Step, Variation};
use crate::messages::error::{Error, Result};

pub fn check(settings: &Settings, plan: Option<&Plan>) -> Result<()> {
    let job = &settings.job;
    let sorts = settings.reducers > 0;
    let named = |flag, format: &Option<String>| format!("{flag} {}", format.as_deref().unwrap_or_default());
    let flags = [
        (job.skip_header.is_some_and(|lines| lines > 0), "-skipHeader"),
        (job.max_record.is_some(), "-maxRecord"),
        (job.join_files, "-joinFiles"),
        (job.decode.is_some(), "-decode"),
        (
            matches!(settings.reader.format, InputFormat::Table(_))
                || settings.reader.format.has_named_columns(),
            &named("-inputformat", &job.inputformat),
        ),
        (settings.output_format.is_exact(), &named("-outputformat", &job.outputformat)),
        (settings.output_codec == Some(Codec::Xz), "the codec xz"),
        (
            sorts
                && matches!(&settings.order, Order::Fields(spec) if spec.ranges.iter().any(|range| range.general)),
            "the sort option g",
        ),
        (job.output_by_key, "-outputByKey"),
        (job.bisect, "-bisect"),
        (job.skip_bad.is_some(), "-skipBad"),
        (job.keep.is_some(), "-keep"),
        (settings.variation != Variation::default(), "streamrun check"),
        (settings.hdfs_root.is_some(), "a job from the stand-ins"),
        (sorts && matches!(settings.partitioner, Partitioner::Range), "-partitioner range"),
        (sorts && matches!(settings.partitioner, Partitioner::Program(_)), "a -partitioner program"),
        (
            settings.combine.as_ref().is_some_and(|combine| !keeps_keys(&settings.map, combine)),
            "a -combiner whose lines are cut otherwise than the mapper's",
        ),
    ];
    let flag = flags.into_iter().find(|(is_used, _)| *is_used).map(|(_, flag)| flag.to_owned());
    let class = || {
        let link = typed_builtin(settings, plan?.input_schema)?;
        Some(format!("the {} {}, with keys or values that are not text,", link.stage, link.command))
    };
    match flag.or_else(class) {
        Some(what) => Err(Error::refused(format!(
            "{what} does not carry over to -runner yarn; it works with -runner local and -runner slurm"
        ))),
        None => Ok(()),
    }
}

/// Hadoop cuts a combiner's lines as it does a reducer's.
fn keeps_keys(map: &Chain, combine: &Chain) -> bool {
    match (&map.decoding, &combine.encoding) {
        (Decoding::Fields(cut), Encoding::Pairs(joined_by)) if cut.separator != *joined_by => false,
        (decoding, _) => *decoding == combine.decoding,
    }
}

/// A built-in class that needs or gives a type which would be lost between Hadoop and a stage.
fn typed_builtin(settings: &Settings, input: Schema) -> Option<&Link> {
    let Settings { map, reduce, .. } = settings;
    let is_builtin = |link: &&Link| matches!(link.step, Step::Builtin(_));
    let is_binary = |chain: &&Chain| {
        matches!(chain.encoding, Encoding::Binary(_)) || chain.decoding.schema() != Schema::TEXT
    };
    let (mapped, sorts) = (map.output(input), settings.reducers > 0);
    let (last, written) = match reduce.links.last().filter(|_| sorts) {
        Some(last) => (Some(last), reduce.output(mapped)),
        None => (map.links.last(), mapped),
    };
    let stores_types = matches!(settings.output_format, OutputFormat::Sequence { .. });
    let suspects = [
        map.links.first().filter(|_| input.key != Kind::Text && map.reads_keys(input)),
        map.links.last().filter(|_| sorts && mapped.key != Kind::Text),
        last.filter(|_| stores_types && written != Schema::TEXT),
    ];
    let chains = [Some(map), settings.combine.as_ref(), Some(reduce)].into_iter().flatten();
    suspects
        .into_iter()
        .flatten()
        .chain(chains.filter(is_binary).flat_map(|chain| &chain.links))
        .find(is_builtin)
}
