//! Files to typed rows. It knows containers, but no scheduler or gateway.
//!
//! A `Source` unpacks a file and hands it out as `Document`s: text, or the typed cells of a
//! workbook or a Parquet file. `Table::read` finds a document's header and columns. `Cells` reads a
//! column as numbers, sizes or durations, and `Clock` reads one as instants. `metrics` reads the
//! time series that monitoring systems export.

mod arrow_schema;
mod cells;
mod clock;
mod columns;
mod conventions;
mod date;
mod delimited;
mod document;
mod encoding;
mod header;
mod job_times;
pub(crate) mod json;
mod json_rows;
pub(crate) mod metrics;
mod moment;
mod name;
mod number;
mod parquet;
mod read;
mod sheet;
mod source;
mod text;
mod workbook;

pub(crate) use cells::{BadCell, Parsed, clock_time};
pub(crate) use clock::{Clock, TimeFormat};
pub(crate) use columns::{Cells, Table, Wanted};
pub(crate) use conventions::Conventions;
pub(crate) use date::{DateOrder, DateReader, WrittenDate};
pub(crate) use document::Document;
pub(crate) use job_times::read_milestones;
pub(crate) use moment::Moment;
pub(crate) use name::{Name, SizeUnit, TimeUnit};
pub(crate) use number::{DecimalMark, whole as whole_number};
pub(crate) use source::{Source, files};
pub(crate) use text::shortened;
