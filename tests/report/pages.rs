//! What the pages say.

use crate::samples::*;

/// The words of a page, a block to a line, without its drawings and the listings at its end.
fn words(page: &str) -> String {
    let body = page
        .split("<body>")
        .nth(1)
        .unwrap()
        .split("<h4>")
        .next()
        .unwrap();
    let (mut text, mut drawings) = (String::new(), 0);
    for (tag, after) in body.split('<').filter_map(|piece| piece.split_once('>')) {
        match tag.split(' ').next().unwrap() {
            "svg" => drawings += 1,
            "/svg" => drawings -= 1,
            "td" | "th" | "dd" | "a" => text += " | ",
            "span" if !text.ends_with(' ') => text += " ",
            "h1" | "h2" | "h3" => text += "\n# ",
            "p" | "tr" | "li" | "dt" | "aside" | "nav" | "figcaption" => text += "\n",
            _ => {}
        }
        text += if drawings == 0 {
            after.trim_matches('\n')
        } else {
            ""
        };
    }
    text.lines()
        .map(|line| line.trim().to_owned() + "\n")
        .collect::<String>()
        .replace(env!("CARGO_PKG_VERSION"), "VERSION")
}

#[test]
fn sized_study_makes_the_whole_case() {
    let lab = lab();
    lab.command(&growing(), "size study.toml").success();
    insta::assert_snapshot!(words(&saved(&lab, "report.html")));
}

#[test]
fn memo_has_the_decision_and_links_to_charts_that_exist() {
    let lab = lab();
    lab.command(&sweep(3), "run study.toml").success();
    let memo = saved(&lab, "decision.md");
    insta::assert_snapshot!(memo);
    for link in memo.split("](").skip(1) {
        assert!(saved(&lab, link.split(')').next().unwrap()).starts_with("<svg xmlns="));
    }
    insta::assert_snapshot!(
        "cost_against_service",
        saved(&lab, "decision-2.svg").replace("><", ">\n<")
    );
}

#[test]
fn study_that_nothing_passes_says_so_and_recommends_nothing() {
    let lab = lab();
    lab.command(&sweep(1), "size study.toml").code(1);
    let page = words(&saved(&lab, "report.html"));
    assert!(!page.contains("Recommended"), "{page}");
    insta::assert_snapshot!(page.split("# Bill of materials").next().unwrap());
}

#[test]
fn short_log_makes_the_answer_indicative() {
    let lab = lab();
    lab.command(&shared(), "run study.toml").success();
    let page = words(&saved(&lab, "report.html"));
    let decision = page.split("# Bill of materials").next().unwrap();
    assert!(
        decision.contains("Indicative only") && decision.contains("Collect at least a day"),
        "{decision}"
    );
}

#[test]
fn profile_and_knee_have_pages() {
    let lab = lab();
    lab.command("", "profile jobs.csv").success();
    insta::assert_snapshot!("profile", words(&saved(&lab, "profile.html")));
    lab.command("", KNEE).success();
    insta::assert_snapshot!("knee", words(&saved(&lab, "knee.html")));
}

#[test]
fn names_stay_text() {
    let lab = lab();
    lab.command(&oddly_named(), "run study.toml").success();
    assert!(saved(&lab, "report.html").contains(
        "<h1>&lt;r&gt;&lt;script&gt;x&lt;/script&gt;[a](b)|*\u{fffd}\u{fffd}: &amp;amp;"
    ));
    for file in ["report.html", "decision-3.svg"] {
        assert!(
            !saved(&lab, file).contains("<script") && !saved(&lab, file).contains('\u{1b}'),
            "{file}"
        );
    }
    let memo = saved(&lab, "decision.md");
    let outside_code: String = memo.split('`').step_by(2).collect();
    assert!(
        !outside_code.contains("<script>") && !outside_code.contains("[a](b)"),
        "{memo}"
    );
    let layout = saved(&lab, "mig-parted.yaml");
    assert!(
        layout
            .lines()
            .all(|line| line.trim_start().starts_with('#') || !line.contains(['<', '&', '*'])),
        "{layout}"
    );
}

#[test]
fn ten_thousand_designs_make_a_small_page() {
    let lab = crate::lab::Lab::jobs("submit,duration,gpus 0,3600,1 0,3600,1 0,3600,1");
    let count = "count = { from = 1, to = 100 }";
    let pools = format!(
        "a = {{ node = 'one', {count} }}\nb = {{ node = 'one', supply = 'on-demand', {count} }}"
    );
    lab.command(&study(&pools), "run study.toml").success();
    let page = saved(&lab, "report.html");
    assert!(
        page.contains("Of 10,000 designs, 9,999 pass.") && page.len() < 300_000,
        "{} bytes",
        page.len()
    );
}

#[test]
fn sizes_of_other_node_types_are_not_charted_as_one_line() {
    let has_chart = |pools: &str| {
        let lab = lab();
        lab.command(&study(pools), "run study.toml").success();
        saved(&lab, "report.html").contains("Service against size")
    };
    assert!(has_chart(
        "main = { node = 'box', count = { from = 1, to = 2 } }"
    ));
    assert!(!has_chart(
        "main = { node = { try = ['box', 'one'] }, count = 16 }"
    ));
}
