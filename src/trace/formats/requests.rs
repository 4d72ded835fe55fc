//! Tables with a row for each request.

use crate::diagnostic::Result;
use crate::trace::fields::{Columns, Field};
use crate::trace::log::{RequestRow, RequestRows, Tally};
use crate::trace::spec::TraceSpec;
use crate::trace::table::{Cells, Clock, Parsed, Table};
use crate::trace::workload::{PrefixBlocks, Request};
use crate::units::Time;

const FIELDS: [Field; 5] = [Field::Time, Field::InputTokens, Field::OutputTokens, Field::Model, Field::HashIds];
/// As in the Mooncake traces, which brought in `hash_ids`.
const TOKENS_PER_BLOCK: u32 = 512;

pub(in crate::trace) fn read(table: &Table, spec: &TraceSpec, log: &mut RequestRows, tally: &mut Tally) -> Result<()> {
    let columns = Columns::of(table, spec, &FIELDS, "requests")?;
    let time = columns.required(Field::Time)?;
    let is_native = time.name().key() == "time" || !spec.columns.is_empty();
    let clock = Clock::new(time, is_native.then_some(Time::SECOND)).map_err(|bad| bad.placed(table.document))?;
    tally.set_clock(&clock, table)?;
    let [input, output, model, hashes] = [1, 2, 3, 4].map(|field| columns.get(FIELDS[field]));
    log.lacks_tokens |= input.is_none() || output.is_none();
    log.rows.reserve(table.rows());
    tally.each_row(table, spec, |row, _| {
        let tokens = |cells: Option<Cells>| {
            cells.map_or(Ok(0), |cells| cells.required(row, |cells, row| cells.count(row, Request::MOST_TOKENS)))
        };
        let request = RequestRow {
            at: clock.required(row)?,
            input_tokens: tokens(input)?,
            output_tokens: tokens(output)?,
            model: model.and_then(|cells| cells.value(row)).map(|name| log.models.intern(name)),
            index: log.rows.len() as u32,
        };
        if hashes.is_some() || log.prefixes.is_some() {
            let hashes = hashes.map_or(Ok(Vec::new()), |cells| block_hashes(cells, row))?;
            let blocks = log.prefixes.get_or_insert_with(|| PrefixBlocks {
                tokens_per_block: TOKENS_PER_BLOCK,
                hashes: Vec::new(),
                ends: vec![0; log.rows.len()],
            });
            blocks.hashes.extend(hashes);
            blocks.ends.push(blocks.hashes.len());
        }
        log.rows.push(request);
        Ok(())
    })
}

fn block_hashes(cells: Cells, row: usize) -> Parsed<Vec<u64>> {
    let words = cells.value(row).unwrap_or("").split(['[', ']', ',', ';', ' ']).filter(|word| !word.is_empty());
    let hashes: Option<_> = words.map(|word| word.parse::<i128>().ok().map(|hash| hash as u64)).collect();
    hashes.ok_or_else(|| cells.bad(row, "is not a list of hashes", "write whole numbers with spaces between them"))
}
