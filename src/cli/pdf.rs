//! Printing a page through an installed browser.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::diagnostic::{Error, Result};

const SETTING: &str = "GPUPLAN_BROWSER";
const USUAL: [&str; 13] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
    "microsoft-edge-stable",
    "msedge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
];
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub(super) struct Pdf {
    /// Also print the report as PDF, through Chrome, Chromium or Edge; GPUPLAN_BROWSER may give its
    /// path
    #[arg(long)]
    pub pdf: bool,
}

impl Pdf {
    /// Refuses before the work is done what could not be printed after it.
    pub fn check(&self, saves: bool) -> Result<()> {
        if self.pdf && !saves {
            return Err(
                Error::new("--pdf saves a file, and --json alone saves none").help("add --out DIR"),
            );
        }
        self.pdf.then(browser).transpose().map(drop)
    }

    /// Nothing unless it was asked for.
    pub fn print(&self, page: &str) -> Result<Option<Vec<u8>>> {
        self.pdf.then(|| print(&browser()?, page)).transpose()
    }
}

fn browser() -> Result<PathBuf> {
    match std::env::var_os(SETTING).filter(|name| !name.is_empty()) {
        Some(name) => which::which(&name).map_err(|_| {
            Error::new(format!("{SETTING} is `{}`, which is not a program", name.display()))
                .help("give the path of Chrome, Chromium or Edge, or unset it")
        }),
        None => USUAL.iter().find_map(|name| which::which(name).ok()).ok_or_else(|| {
            Error::new("--pdf needs Chrome, Chromium or Edge, and none is on PATH")
                .help(format!("install one, set {SETTING} to its path, or leave out --pdf and print the HTML \
                     report"))
        }),
    }
}

fn print(browser: &Path, page: &str) -> Result<Vec<u8>> {
    let failed = |cause: String| {
        Error::new(format!(
            "{} did not print the report: {cause}",
            browser.display()
        ))
        .help(format!(
            "the other files are saved; set {SETTING} to another browser, or print the HTML report"
        ))
    };
    let run = || {
        // Not hidden, and with a profile of its own, so that a browser that is already open plays
        // no part.
        let folder = tempfile::Builder::new().prefix("gpuplan-").tempdir()?;
        let [source, pdf, log, profile] =
            ["page.html", "page.pdf", "log", "profile"].map(|name| folder.path().join(name));
        std::fs::write(&source, page)?;
        let option =
            |name: &str, path: &Path| OsString::from_iter([name.as_ref(), path.as_os_str()]);
        let mut command = Command::new(browser);
        command.args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--no-pdf-header-footer",
        ]);
        command.args([
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]);
        // Chromium will not start its sandbox as root, as in most containers. The page has no
        // script to contain.
        command.args(is_owned_by_root(&source).then_some("--no-sandbox"));
        command
            .arg(option("--user-data-dir=", &profile))
            .arg(option("--print-to-pdf=", &pdf))
            .arg(&source);
        finish(
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(File::create(&log)?)
                .spawn()?,
        )?;
        std::fs::read(&pdf)
            .ok()
            .filter(|bytes| bytes.starts_with(b"%PDF"))
            .ok_or_else(|| {
                let said = std::fs::read_to_string(&log).unwrap_or_default();
                std::io::Error::other(said.lines().last().unwrap_or("it wrote no PDF").to_owned())
            })
    };
    run().map_err(|error: std::io::Error| failed(error.to_string()))
}

fn finish(mut child: Child) -> std::io::Result<()> {
    let started = Instant::now();
    while child.try_wait()?.is_none() {
        if started.elapsed() > PATIENCE {
            child.kill()?;
            child.wait()?;
            return Err(std::io::Error::other(format!(
                "it was stopped after {} seconds",
                PATIENCE.as_secs()
            )));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

#[cfg(unix)]
fn is_owned_by_root(file: &Path) -> bool {
    file.metadata()
        .is_ok_and(|metadata| std::os::unix::fs::MetadataExt::uid(&metadata) == 0)
}

#[cfg(not(unix))]
fn is_owned_by_root(_: &Path) -> bool {
    false
}
