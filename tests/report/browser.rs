//! The pages in Chromium, driven through its DevTools protocol.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::require;
use crate::samples::*;

struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    events: Vec<Value>,
}

impl Browser {
    fn start(profile: &Path) -> Self {
        // The protocol runs on descriptors 3 and 4. `timeout` ends a browser that hangs.
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"exec timeout 300 chromium "$@" 3<&0 4>&1 1>&2"#,
            "sh",
            "--remote-debugging-pipe",
        ]);
        command.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]);
        command.arg(format!("--user-data-dir={}", profile.display()));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            replies,
            session: None,
            events: Vec::new(),
        };
        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        );
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Network", "Log", "Runtime"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    /// The next message, if it is a reply. An event is kept.
    fn receive(&mut self) -> Option<Value> {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        let message: Value =
            serde_json::from_slice(bytes.strip_suffix(&[0]).expect("Chromium answers")).unwrap();
        if message["id"].is_null() {
            self.events.push(message);
            return None;
        }
        Some(message)
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.process.stdin.as_ref().unwrap(), "{message}\0").unwrap();
        let mut reply = std::iter::repeat_with(|| self.receive())
            .flatten()
            .next()
            .unwrap();
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    fn faults(&mut self, page: &Path, width: u32) -> Vec<&'static str> {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.events.clear();
        assert!(
            self.call(
                "Page.navigate",
                json!({ "url": format!("file://{}", page.display()) })
            )["errorText"]
                .is_null()
        );
        while self.count(&["Page.loadEventFired"]) == 0 {
            self.receive();
        }
        let metrics = self.call("Page.getLayoutMetrics", json!({}));
        let faults = [
            ("request", self.count(&["Network.requestWillBeSent"]) > 1),
            (
                "console",
                self.count(&[
                    "Log.entryAdded",
                    "Runtime.consoleAPICalled",
                    "Runtime.exceptionThrown",
                ]) > 0,
            ),
            (
                "scroll",
                metrics["cssContentSize"]["width"].as_f64()
                    > metrics["cssLayoutViewport"]["clientWidth"].as_f64(),
            ),
        ];
        faults
            .into_iter()
            .filter(|(_, is_found)| *is_found)
            .map(|(fault, _)| fault)
            .collect()
    }

    fn count(&self, methods: &[&str]) -> usize {
        self.events
            .iter()
            .filter(|event| methods.iter().any(|method| event["method"] == *method))
            .count()
    }
}

impl Drop for Browser {
    /// It closes when its pipe does, which `wait` sees to.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs chromium"]
fn pages_load_nothing_log_nothing_and_fit_a_phone_and_a_laptop() {
    require("chromium");
    let lab = lab().with(
        "faulty.html",
        "<img src='missing.png'><p style='width: 2000px'>wide",
    );
    let mut browser = Browser::start(&lab.path().join("profile"));
    assert_eq!(
        browser.faults(&lab.path().join("faulty.html"), 1280),
        ["request", "console", "scroll"]
    );
    let samples = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs/samples/");
    for name in ["sacct.txt", "dcgm.prom", "sinfo.txt"] {
        std::fs::copy(format!("{samples}{name}"), lab.path().join(name)).unwrap();
    }
    let pages = [
        (growing(), "size study.toml", "report"),
        (sweep(1), "size study.toml", "report"),
        (shared(), "run study.toml", "report"),
        (oddly_named(), "size study.toml", "report"),
        (
            String::new(),
            "profile jobs.csv sacct.txt dcgm.prom sinfo.txt",
            "profile",
        ),
        (String::new(), KNEE, "knee"),
    ];
    for (index, (study, arguments, page)) in pages.iter().enumerate() {
        lab.command(study, &format!("{arguments} --out {index}"));
        for width in [390, 1280] {
            let faults = browser.faults(&lab.path().join(format!("{index}/{page}.html")), width);
            assert!(
                faults.is_empty(),
                "page {index} at {width} pixels: {faults:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs chromium and pdftotext"]
fn pdf_is_printed_and_flagged_once_it_is_out_of_date() {
    require("chromium");
    require("pdftotext");
    let lab = lab();
    lab.command(&sweep(3), "run study.toml --pdf").success();
    let mut text = assert_cmd::Command::new("pdftotext");
    let said = text
        .current_dir(lab.path())
        .args(["results/report.pdf", "-"])
        .assert()
        .success();
    let text = String::from_utf8_lossy(&said.get_output().stdout);
    assert!(
        text.contains("Buy 2 × 8 A100 80GB (box)") && text.contains("To reproduce this"),
        "{text}"
    );
    for (most, is_outdated) in [(3, false), (4, true)] {
        let said = lab.command(&sweep(most), "run study.toml").success();
        assert_eq!(
            String::from_utf8_lossy(&said.get_output().stderr).contains("shows earlier results"),
            is_outdated
        );
    }
}
