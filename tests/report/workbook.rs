//! The workbook's formulas against the simulator's own totals.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use calamine::{Data, DataType, Range, Reader, Xlsx};

use crate::lab::{Lab, at};
use crate::samples::*;

/// Every kind of supply, and every term of a quote.
const EVERYTHING: &str = "
[finance]
start = 2026-03-01
years = 7
discount_rate = 0.07
electricity = 0.21
resale = 0.1
staff = 9000
storage = 800
licences = 70
cloud_storage = 600
cloud_egress = 50
cloud_discount = 0.05
cloud_price_trend = -0.1

[demand]
growth = 0.2

[nodes.quoted]
like = 'one'
price = 31000
quote = { tax = 0.19, warranty = '1.5y', life = 4, switch = { nodes = 2, price = 7000, power = '300W' } }

[nodes.leased]
like = 'one'
quote = { lease = 900, maintenance = 250, life = 9, switch = { nodes = 4, price = 3000 } }

[jobs.work]
trace = 'jobs.csv'

[designs.a]
room_work = 12000
savings_plan = { hourly = 10, discount = 0.3 }

[designs.a.pools]
quoted = { node = 'quoted', count = 3 }
plain = { node = 'one', count = 1 }
unused = { node = 'one', count = 0 }
leased = { node = 'leased', count = 1, supply = 'lease' }
old = { node = 'one', count = 1, supply = 'existing', retires = 2028-09-01 }
yearly = { node = 'one', count = 1, supply = 'reserved-1y' }
long = { node = 'one', count = 1, supply = 'reserved-3y' }
burst = { node = 'box', count = 4, supply = 'on-demand', elastic = true }
";

/// The workbook, and the total in the results.
fn run(study: &str) -> (Vec<u8>, f64) {
    let lab = lab();
    lab.command(study, "run study.toml").success();
    let results = serde_json::from_str(&saved(&lab, "results.json")).unwrap();
    (
        std::fs::read(lab.path().join("results/report.xlsx")).unwrap(),
        at(crate::lab::best(&results), "cost.total"),
    )
}

fn sheet(book: &[u8], name: &str) -> Range<Data> {
    Xlsx::new(Cursor::new(book))
        .unwrap()
        .worksheet_range(name)
        .unwrap()
}

fn row_of(sheet: &Range<Data>, label: &str) -> usize {
    sheet
        .rows()
        .position(|row| row[0] == label)
        .unwrap_or_else(|| panic!("no row {label}"))
}

#[track_caller]
fn assert_total(book: &[u8], expected: f64) {
    let summary = sheet(book, "Summary");
    let found = summary[(row_of(&summary, "Total cost, present value"), 1)]
        .as_f64()
        .unwrap();
    assert!(
        (found - expected).abs() < 0.005,
        "{found} is not {expected}"
    );
}

/// With new inputs, and without the values saved beside the formulas, so that a reader must
/// calculate.
fn edited(book: &[u8], changes: &[(&str, f64)]) -> Vec<u8> {
    let inputs = sheet(book, "Inputs");
    let mut from = zip::ZipArchive::new(Cursor::new(book)).unwrap();
    let mut to = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..from.len() {
        let mut part = from.by_index(index).unwrap();
        let mut xml = String::new();
        part.read_to_string(&mut xml).unwrap();
        let name = part.enclosed_name().unwrap().to_str().unwrap().to_owned();
        for (label, value) in changes.iter().filter(|_| name.ends_with("sheet2.xml")) {
            let cell = xml
                .find(&format!("<c r=\"B{}\"", row_of(&inputs, label) + 1))
                .unwrap();
            let [start, end] = ["<v>", "</v>"].map(|tag| cell + xml[cell..].find(tag).unwrap());
            xml.replace_range(start..end, &format!("<v>{value}"));
        }
        let mut pieces = xml.split("</f><v>");
        let first = pieces.next().unwrap().to_owned();
        let xml = pieces.fold(first, |all, piece| {
            all + "</f>" + piece.split_once("</v>").unwrap().1
        });
        to.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        to.write_all(xml.as_bytes()).unwrap();
    }
    to.finish().unwrap().into_inner()
}

fn recalculated(folder: &Path, book: &[u8]) -> Vec<u8> {
    std::fs::write(folder.join("book.xlsx"), book).unwrap();
    let mut office = assert_cmd::Command::new("soffice");
    office.current_dir(folder).arg(format!(
        "-env:UserInstallation=file://{}/profile",
        folder.display()
    ));
    office
        .args([
            "--headless",
            "--convert-to",
            "xlsx",
            "--outdir",
            "out",
            "book.xlsx",
        ])
        .assert()
        .success();
    std::fs::read(folder.join("out/book.xlsx")).unwrap()
}

#[test]
fn values_saved_beside_the_formulas_add_up_to_our_total() {
    for study in [
        EVERYTHING,
        &sweep(3),
        &study("main = { node = 'box', count = 2, supply = 'on-demand' }"),
    ] {
        let (book, total) = run(study);
        assert_total(&book, total);
    }
}

#[test]
#[ignore = "needs LibreOffice"]
fn libreoffice_gets_our_total_and_follows_a_change_of_price_and_rates() {
    crate::require("soffice");
    let office = Lab::new();
    let (book, total) = run(EVERYTHING);
    assert_total(&recalculated(office.path(), &edited(&book, &[])), total);

    let changes = [
        ("Discount rate, a year", 0.0),
        ("Electricity, a kWh", 0.4),
        ("Price of a node", 45_000.0),
    ];
    let (_, changed) = run(&EVERYTHING
        .replace("0.07", "0")
        .replace("0.21", "0.4")
        .replace("31000", "45000"));
    assert!((changed - total).abs() > 1e4);
    assert_total(
        &recalculated(office.path(), &edited(&book, &changes)),
        changed,
    );
}

#[test]
fn names_are_neither_formulas_nor_markup() {
    let (book, _) = run(&sweep(2)
        .replace("designs.a", "designs.'=1+1'")
        .replace("'Lab'", "'<r><t>x</t></r>'"));
    assert_eq!(
        sheet(&book, "Summary")[(0, 0)].to_string().trim(),
        "<r><t>x</t></r>"
    );
    assert_eq!(sheet(&book, "Designs")[(1, 1)], "=1+1");
    assert!(
        Xlsx::new(Cursor::new(book))
            .unwrap()
            .worksheet_formula("Designs")
            .unwrap()
            .is_empty()
    );
}
