//! A study's results for the terminal.

mod decision;
mod designs;
mod workloads;

use super::case::{self, Section};
use super::grid::{Column, Grid};
use super::listing::{lines, table};
use super::{benefit, replicas, words};
use crate::results::{DesignResult, Results};
use crate::study::Minimize;

const MOST_ROWS: usize = 20;

pub(crate) fn render(results: &Results) -> String {
    let mut paragraphs = vec![heading(results), designs::shortlisted(results)];
    if let Some(design) = results.featured_design() {
        paragraphs.push(decision::summary(results, design));
        paragraphs.push(workloads::objectives(design));
        paragraphs.push(workloads::times(design));
        paragraphs
            .extend(replicas::grid(design).map(|grid| titled(replicas::TITLE, &[], Some(&grid))));
        let benefit = benefit::before_and_after(results, design, MOST_ROWS);
        paragraphs.extend(
            benefit.map(|benefit| titled("What users get", &[benefit.note], Some(&benefit.grid))),
        );
    }
    paragraphs.extend(results.baseline().map(workloads::against_the_log));
    paragraphs.extend(case::sections(results).iter().map(section));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n")
}

fn heading(results: &Results) -> String {
    let designs = words::count(results.designs.len() as u32, "design");
    let mut scored = words::duration(results.horizon_s - results.warmup_s);
    if results.warmup_s > 0.0 {
        scored += &format!(" after a warm-up of {}", words::duration(results.warmup_s));
    }
    let years = words::count(results.finance.years, "year");
    let demand = &results.demand;
    let is_promised = |design: &DesignResult| design.tightest().is_some();
    let judged = match results.minimize == Minimize::Cost || results.designs.iter().any(is_promised)
    {
        true => "SLAs must hold",
        false => "Designs are ranked",
    };
    let mut all = vec![
        results.name.clone(),
        match results.search {
            // Its results keep only some of the designs that it simulated.
            Some(_) => format!("Designs were scored over {scored}."),
            None => format!("{designs} scored over {scored}."),
        },
        format!(
            "{judged} at {}. Costs are in {}, over {years}.",
            demand.required, results.finance.currency
        ),
    ];
    if !results.reproduce.set.is_empty() {
        all.insert(1, format!("What if:{}", results.reproduce.flags()));
    }
    if let Some(from) = demand.growth_from.filter(|_| demand.grows()) {
        all.push(format!("Growth comes from {}.", words::growth_from(from)));
    }
    for (name, changes) in &demand.changes {
        all.push(format!("`{name}` {}.", words::changes(changes)));
    }
    lines(all)
}

fn section(section: &Section) -> String {
    titled(
        section.topic.title(),
        &section.sentences,
        section.grid.as_ref(),
    )
}

fn titled(title: &str, sentences: &[String], grid: Option<&Grid>) -> String {
    let mut text = lines([title.to_owned()]);
    text += &lines(sentences.iter().map(|sentence| format!("  {sentence}")));
    if let Some(grid) = grid {
        let columns = grid.columns();
        let mark = |column: &Column| {
            format!(
                "{}{}",
                if column.is_number { ">" } else { "" },
                column.heading
            )
        };
        let headings: Vec<String> = columns.iter().map(mark).collect();
        let headings = indented(headings.iter().map(String::as_str));
        let headings: Vec<&str> = headings.iter().map(String::as_str).collect();
        let cells = |row: &Vec<String>| indented(columns.iter().map(|column| column.cell(row)));
        text += &table(&headings, grid.rows.iter().map(cells));
    }
    text
}

fn indented<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<String> {
    cells
        .enumerate()
        .map(|(column, cell)| {
            if column == 0 {
                format!("  {cell}")
            } else {
                cell.to_owned()
            }
        })
        .collect()
}
