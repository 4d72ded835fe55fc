//! Packed files, workbooks, Parquet, patterns, and the limits on all of them.

use std::io::{Cursor, Write};

use parquet::data_type::{Int32Type, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use rust_xlsxwriter::{Format, Worksheet, XlsxError};

use super::*;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

/// Two requests a minute apart, with 30 input tokens in all.
pub fn parquet() -> Vec<u8> {
    let schema = "message log { required int64 ts (TIMESTAMP(MILLIS,true)); \
        required group usage { required int32 prompt_tokens; required int32 completion_tokens; } }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut times = group.next_column().unwrap().unwrap();
    times
        .typed::<Int64Type>()
        .write_batch(
            &[0, 60].map(|after| (MONDAY as i64 + after) * 1_000),
            None,
            None,
        )
        .unwrap();
    times.close().unwrap();
    while let Some(mut tokens) = group.next_column().unwrap() {
        tokens
            .typed::<Int32Type>()
            .write_batch(&[10, 20], None, None)
            .unwrap();
        tokens.close().unwrap();
    }
    group.close().unwrap();
    writer.into_inner().unwrap()
}

/// Under a title, 2 GPUs for an hour and a half at noon on 16 March 2026.
pub fn workbook() -> Vec<u8> {
    let text =
        |at: &str, text: &str| format!(r#"<c r="{at}" t="inlineStr"><is><t>{text}</t></is></c>"#);
    let (title, header) = (
        text("A1", "Usage"),
        text("B3", "Submit") + &text("C3", "Duration") + &text("D3", "GPUs"),
    );
    let row = r#"<c r="B4" s="1"><v>46097.5</v></c><c r="C4" s="2"><v>0.0625</v></c><c r="D4"><v>2</v></c>"#;
    let sheet = format!(
        r#"<worksheet><sheetData><row r="1">{title}</row><row r="3">{header}</row><row r="4">{row}</row></sheetData></worksheet>"#
    );
    let links = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="rId1" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let members = [
        ("_rels/.rels", links("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", links("worksheet", "worksheets/sheet1.xml")),
        (
            "xl/workbook.xml",
            r#"<workbook><sheets><sheet name="Jobs" sheetId="1" r:id="rId1"/></sheets></workbook>"#.to_owned(),
        ),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/><xf numFmtId="21"/></cellXfs></styleSheet>"#
                .to_owned(),
        ),
        ("xl/worksheets/sheet1.xml", sheet),
    ];
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive
            .start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn packed_file_gives_the_plain_files_profile_and_a_cut_one_is_refused() {
    for name in ["jobs.csv", "sacct.txt", "pods.json"] {
        let (text, plain) = (sample(name), read(sample(name), &[]));
        for packed in [
            gzip(text.as_bytes()),
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
        ] {
            assert_eq!(read(&packed, &[]), plain);
            refuse(&packed[..packed.len() - 20], &[], &["cut short"]);
        }
    }
}

#[test]
fn parquet_keeps_its_timestamps_and_nested_columns() {
    let trace = read(parquet(), &[]);
    assert_eq!(
        (&trace["start"], &trace["span_s"], &trace["input_tokens"]),
        (&"2026-03-16T00:00:00Z".into(), &60.0.into(), &30.into())
    );
}

#[test]
fn workbook_cells_keep_their_dates_and_durations() {
    let trace = read(workbook(), &[]);
    assert_eq!(
        (&trace["start"], &trace["gpu_hours"]),
        (&"2026-03-16T12:00:00Z".into(), &3.0.into())
    );
    refuse(workbook(), &["sheet=Job"], &["did you mean `Jobs`"]);
}

fn saved(fill: impl Fn(&mut Worksheet) -> Result<(), XlsxError>) -> Vec<u8> {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

#[test]
fn workbook_number_has_no_decimal_mark_to_mistake() {
    let workbook = saved(|sheet| {
        sheet
            .write_row(0, 0, ["submit", "duration_h", "gpus"])?
            .write_row(1, 0, [0.0, 1.125, 2.0])?;
        Ok(())
    });
    assert_near(&read(workbook, &["decimal=,"])["gpu_hours"], 1.125 * 2.0);
}

#[test]
fn workbook_day_and_time_of_day_are_joined_and_its_total_is_set_aside() {
    let workbook = saved(|sheet| {
        let shown_as = |layout| Format::new().set_num_format(layout);
        sheet.write_row(0, 0, ["Submit Date", "Submit Time", "Duration", "GPUs"])?;
        sheet.write_with_format(1, 0, 46_097, &shown_as("yyyy-mm-dd"))?;
        sheet
            .write_with_format(1, 1, 0.25, &shown_as("hh:mm"))?
            .write_row(1, 2, [60, 1])?;
        sheet.write(2, 0, "Total")?.write_row(2, 2, [60, 1])?;
        Ok(())
    });
    let trace = read(workbook, &[]);
    assert_eq!(trace["start"], "2026-03-16T06:00:00Z");
    assert_eq!(trace["skipped"]["row of totals"], 1);
}

#[test]
fn sacct_export_is_read_from_a_workbook() {
    let workbook = saved(|sheet| {
        sheet.write_row(0, 0, ["JobID", "Submit", "ElapsedRaw", "AllocTRES"])?;
        sheet
            .write(1, 0, 7)?
            .write(1, 1, "2026-03-16T08:00:00")?
            .write(1, 2, 1_800)?
            .write(1, 3, "cpu=8,gres/gpu=4")?;
        Ok(())
    });
    assert_near(&read(workbook, &[])["gpu_hours"], 0.5 * 4.0);
}

#[test]
fn lines_pasted_into_one_column_are_read_as_text() {
    for lines in [
        ["submit;duration;gpus", "0;3600;2"],
        ["submit duration gpus", "0 3600 2"],
    ] {
        let workbook = saved(|sheet| sheet.write_column(0, 0, lines).map(drop));
        assert_near(&read(workbook, &[])["gpu_hours"], 2.0);
    }
}

#[test]
fn daily_files_are_one_log() {
    let day = |day: usize| table("time", 3, |row| (MONDAY + day * 86_400 + row).to_string());
    let trace = Desk::with("b.csv", day(0))
        .and("a.csv", day(1))
        .trace(&["*.csv"]);
    assert_eq!(
        (&trace["count"], &trace["span_s"]),
        (&6.into(), &86_402.0.into())
    );
}

#[test]
fn file_of_several_parts_loses_no_row_and_names_the_right_line() {
    let padding = "x".repeat(1_000);
    let log = table("time,note", 20_000, |row| format!("{row},\"{padding}\n\""));
    assert_eq!(read(&log, &[])["count"], 20_000);
    refuse(log + "never,\n", &[], &["log:40002"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    refuse("x".repeat(17 << 20), &[], &["longer than 16 MiB"]);
    refuse(
        format!(
            "{{\"time\": 1, \"a\": {}{}}}\n",
            "[".repeat(200),
            "]".repeat(200)
        ),
        &[],
        &["more than 100 deep"],
    );
    let endless = zstd::encode_all(&vec![b'\n'; 80 << 20][..], 1).unwrap();
    refuse(
        [zstd::encode_all(&b"{\n"[..], 1).unwrap(), endless].concat(),
        &[],
        &["unpacks to more than 64 MiB"],
    );
}
