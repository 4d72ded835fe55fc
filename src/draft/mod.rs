//! Drafts a commented study from the user's own files.

mod clock;
mod designs;
mod growth;
mod history;
mod jobs;
mod rules;
mod services;
mod text;
mod today;
mod window;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use jiff::tz::TimeZone;

use self::jobs::Stream;
use self::services::Service;
use self::text::Text;
use crate::catalog::{Catalog, Gpu};
use crate::diagnostic::{Error, Result};
use crate::perf::Precision;
use crate::profile::inputs::{Inputs, Source, Workload};
use crate::study::Finance;
use crate::units::Watts;

const HEADROOM: f64 = 0.25;

pub(crate) struct Options<'a> {
    pub catalog: &'a Catalog,
    pub timezone: &'a TimeZone,
    /// Where the study will be, as its paths are relative to that.
    pub folder: &'a Path,
    /// For requests whose log does not name a built-in model.
    pub model: Option<&'a str>,
    /// For jobs and nodes whose files do not name a known GPU.
    pub gpu: Option<&'a str>,
    pub precision: Option<Precision>,
    /// Built-in servers with the prices that were quoted for them. They replace the usual candidates.
    pub quotes: &'a [(String, f64)],
    /// Built-in servers with how many of them the site has.
    pub owned: &'a [(String, u32)],
    /// The logs whose requests can wait.
    pub batches: &'a [String],
    /// For a million input tokens, and a million output tokens.
    pub api_price: Option<(f64, f64)>,
    /// A year.
    pub growth: Option<f64>,
    pub years: Option<u32>,
    /// All that may be paid upfront, for the shortest waits that it buys.
    pub grant: Option<f64>,
    pub power: Option<Watts>,
}

impl Options<'_> {
    fn growth_factor(&self) -> f64 {
        (1.0 + self.growth.unwrap_or(0.0)).powi(self.years.unwrap_or(Finance::USUAL_YEARS) as i32)
    }
}

pub(crate) struct Draft {
    pub text: String,
    /// A line for each workload.
    pub found: Vec<String>,
    pub guesses: usize,
    /// What the user must know without opening the draft.
    pub notes: Vec<String>,
}

pub(crate) fn draft(inputs: &Inputs, options: &Options) -> Result<Draft> {
    if inputs.workloads.is_empty() {
        let help =
            "add a log of jobs or requests, or describe the work, as in --preset chat --users 2000";
        return Err(Error::new("none of the files holds work to replay").help(help));
    }
    refuse_pieces(inputs)?;
    let stated_gpu = options
        .gpu
        .map(|name| options.catalog.gpu(name))
        .transpose()?;
    let mut services: Vec<Service> = Vec::new();
    let mut streams = Vec::new();

    for (source, workload) in &inputs.workloads {
        match workload {
            Workload::Requests(loaded) => services.extend(Service::all(source, loaded, options)?),
            Workload::Jobs(loaded) => streams.push(Stream::from_log(
                source,
                loaded,
                stated_gpu,
                gpu_on_site(inputs, options),
                options,
            )),
        }
    }
    let mut notes =
        Vec::from_iter(attach_telemetry(inputs, &mut streams, options).map(str::to_owned));
    let mut text = Text::default();
    text.comment(
        "Drafted by `gpuplan init`. Check each GUESS, then run `gpuplan size` on this file.",
    );
    text.set("version", 1, "");
    text.set("name", title(&services, &streams), "the report's title");
    if let Some(zone) = options.timezone.iana_name().filter(|zone| *zone != "UTC") {
        text.set("timezone", zone, "");
    }
    let horizon = clock::write(&services, &streams, &mut text);
    write_limits(options, &mut text);
    let mut services = services::with_batches_as_tiers(services)?;
    for service in &mut services {
        notes.extend(service.run_batches_daily(horizon));
    }
    let mut names = IndexSet::new();
    let mut found = Vec::new();
    for service in &mut services {
        service.name = text::unique(&service.name, &mut names);
        found.push(service.write(options, &mut text));
        found.extend(service.write_tiers(options.folder, &mut text));
    }
    for stream in &streams {
        found.push(stream.write(&text::unique(&stream.name, &mut names), options, &mut text));
    }
    notes.extend(services::extend_contexts(
        &services,
        options.catalog,
        &mut text,
    ));
    write_demand(inputs, options, &mut text);
    designs::write(
        &services,
        &streams,
        &inputs.site,
        stated_gpu,
        options,
        &mut text,
    )?;
    Ok(Draft {
        guesses: text.guesses,
        text: text.written,
        found,
        notes,
    })
}

fn title(services: &[Service], streams: &[Stream]) -> String {
    let services = services.iter().map(|service| service.name.as_str());
    let streams = streams.iter().map(|stream| stream.name.as_str());
    match services.chain(streams).collect::<Vec<_>>()[..] {
        [one] => format!("GPUs for {one}"),
        [one, other] => format!("GPUs for {one} and {other}"),
        ref all => format!("GPUs for {} workloads", all.len()),
    }
}

/// Gives a note for the user if there is telemetry that the study cannot use.
fn attach_telemetry(
    inputs: &Inputs,
    streams: &mut [Stream],
    options: &Options,
) -> Option<&'static str> {
    let (sources, telemetry) = inputs.telemetry.as_ref()?;
    let [source] = &sources[..] else {
        return Some(
            "The telemetry is not in the study: name its files with one pattern, in quotes.",
        );
    };
    if !telemetry.shows_work() || !streams.iter().any(Stream::is_recorded) {
        return Some(
            "The telemetry is not in the study: it describes only logged jobs, on GPUs that \
             were in use.",
        );
    }
    for stream in streams.iter_mut().filter(|stream| stream.is_recorded()) {
        stream.set_telemetry(source, options.folder);
    }
    None
}

/// A shell spells out an unquoted pattern, and replaying a log's days side by side would multiply
/// its load.
fn refuse_pieces(inputs: &Inputs) -> Result<()> {
    let pattern = |path: &str| {
        let marked: Vec<char> = path
            .chars()
            .map(|c| if c.is_ascii_digit() { '*' } else { c })
            .collect();
        marked
            .chunk_by(|a, b| (*a, *b) == ('*', '*'))
            .map(|run| run[0])
            .collect::<String>()
    };
    let mut dated = Vec::new();
    for (source, workload) in &inputs.workloads {
        if let Some(dates) = workload.dates() {
            dated.push((pattern(&source.path), dates, &source.path));
        }
    }
    dated.sort();
    for (earlier, later) in dated.iter().zip(dated.iter().skip(1)) {
        let (pattern, (_, end), path) = earlier;
        let (later_pattern, (later_start, _), later_path) = later;
        if pattern == later_pattern && end <= later_start {
            let cause = format!("{path} and {later_path} look like pieces of one log");
            return Err(Error::new(cause).help(format!(
                "name them with one pattern in quotes, such as '{pattern}'"
            )));
        }
    }
    Ok(())
}

/// The commonest known GPU of the owned servers or the node lists, or else of the telemetry.
fn gpu_on_site<'a>(inputs: &Inputs, options: &Options<'a>) -> Option<&'a Arc<Gpu>> {
    let owned = options.owned.iter().filter_map(|(name, count)| {
        let node = options.catalog.node(name).ok()?;
        Some((node.gpu.as_ref()?, node.gpus * count))
    });
    if let Some((gpu, _)) = owned.max_by_key(|(_, gpus)| *gpus) {
        return Some(gpu);
    }
    let watched = inputs
        .telemetry
        .iter()
        .flat_map(|(_, telemetry)| &telemetry.gpus)
        .map(|gpu| &gpu.model);
    inputs
        .site
        .node_groups()
        .iter()
        .map(|group| &group.gpu)
        .chain(watched)
        .find_map(|name| options.catalog.gpu_in_log(name.as_ref()?))
}

fn write_limits(options: &Options, text: &mut Text) {
    if let Some(grant) = options.grant {
        text.set(
            "minimize",
            "wait",
            "the shortest mean wait, and not the lowest cost",
        );
        text.set("limits.budget", grant, "the grant, paid upfront");
    }
    if let Some(power) = options.power {
        let kilowatts = format!("{}kW", power.kilowatts());
        text.set(
            "limits.power",
            kilowatts,
            "of old and new servers, without cooling",
        );
    }
}

fn write_demand(inputs: &Inputs, options: &Options, text: &mut Text) {
    if let Some(years) = options.years {
        text.table("finance", "");
        text.set("years", years, "");
    }
    text.table("demand", "");
    text.set(
        "headroom",
        HEADROOM,
        "the SLAs must also hold at 1.25 times the load",
    );
    if let Some(growth) = options.growth {
        text.set(
            "growth",
            growth,
            "a year, to the end of the years that are costed",
        );
        return;
    }
    growth::suggest(inputs, text);
    text.comment("holds_for = \"2y\"");
}

/// The name that a study gives to a file's work.
fn name_of(source: &Source) -> String {
    let preset = source
        .keys
        .get("preset")
        .and_then(toml::Value::as_str)
        .filter(|_| source.path.is_empty());
    let file = Path::new(&source.path)
        .file_name()
        .and_then(|name| name.to_str()?.split(['.', '*', '?', '[']).next());
    preset.or(file).unwrap_or_default().to_owned()
}
