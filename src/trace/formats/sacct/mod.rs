//! Slurm's accounting log. Each of its forms becomes a table with sacct's column names, which
//! `rows` reads.

mod headerless;
mod job_table;
mod json;
mod resources;
mod rows;
mod text;

pub(super) use resources::Resources;

use crate::diagnostic::Result;
use crate::trace::format::{Format, Holds, Input, JobRows, TABLE_KEYS};
use crate::trace::kind::Kind;
use crate::trace::spec::TraceSpec;
use crate::trace::tally::Tally;

const SACCT: Format = Format::new("Slurm sacct", Holds::Always(Kind::Jobs));

pub(super) const TEXT: Format = Format {
    recognises: text::recognises,
    keys: TABLE_KEYS,
    jobs: Some(read_text),
    ..SACCT
};

pub(super) const JSON: Format = Format {
    recognises_json: json::recognises,
    jobs: Some(read_json),
    ..SACCT
};

pub(super) const JOB_TABLE: Format = Format {
    recognises: job_table::recognises,
    keys: &["where", "gpu_tres"],
    jobs: Some(read_job_table),
    ..Format::new("Slurm job table", Holds::Always(Kind::Jobs))
};

fn read_job_table(
    input: Input,
    spec: &TraceSpec,
    jobs: &mut JobRows,
    tally: &mut Tally,
) -> Result<()> {
    let table = job_table::table(&input.document, &input.conventions, spec, tally)?;
    rows::read(&table, spec, &mut jobs.log, tally)
}

fn read_text(input: Input, spec: &TraceSpec, jobs: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let table = text::table(&input.document, &input.conventions, spec, tally)?;
    rows::read(&table, spec, &mut jobs.log, tally)
}

fn read_json(input: Input, spec: &TraceSpec, jobs: &mut JobRows, tally: &mut Tally) -> Result<()> {
    let table = json::table(&input.document, &input.conventions)?;
    rows::read(&table, spec, &mut jobs.log, tally)
}
