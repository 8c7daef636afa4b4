//! `report` and `export`.

use std::fs;

use crate::support::{Folder, between, expected, workunit};

const HOSTILE: &str = "=1+1 & \"x\"";

/// Sorts by drift, and leaves what it sees in the page's title.
const PROBE: &str = r#"<script>
addEventListener("load", () => {
  document.querySelectorAll("th button")[3].click();
  const drifts = [...document.querySelectorAll("tbody tr")].map((row) => Number(row.cells[3].textContent));
  const isSorted = drifts.every((drift, i) => i == 0 || drifts[i - 1] <= drift) && drifts[0] < 0;
  const titles = new Set([...document.querySelectorAll("section .title")].map((title) => title.textContent.split(" (")[0]));
  const fetched = performance.getEntriesByType("resource").length;
  document.title = `sorted ${isSorted}; fetched ${fetched}; ${document.querySelector("h1").textContent}; ${[...titles].sort()}`;
});
</script>"#;

#[test]
fn the_report_works_in_chromium() {
    let folder = Folder::new();
    let rename = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap().replacen("<name>demo", "<name>&lt;b&gt;", 1);
    folder.write("unit", rename(fs::read(workunit("demo")).unwrap()));
    folder.write("result", rename(expected("demo")));
    folder.multibeam("report unit result -o page.html").succeeds();
    folder.multibeam("report -o other.html").arg(workunit("small")).arg("result").exits(1).says("it is the result of");
    folder.write("page.html", folder.text("page.html") + PROBE);

    // Chromium's sandbox refuses to run as root.
    let is_root = folder.command("id", "-u").succeeds().stdout.trim() == "0";
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --user-data-dir=profile --dump-dom";
    let chromium = folder.command("chromium", &format!("{flags} {}", if is_root { "--no-sandbox" } else { "" }));
    let page = chromium.arg(format!("file://{}", folder.path("page.html").display())).succeeds().stdout;
    let pictures = "After dechirping,Autocorrelation,Before dechirping,Dechirped spectrum,Folded profile,Power in the bin,Power, and the fitted Gaussian";
    assert_eq!(
        between(&page, "<title>", "</title>").unwrap(),
        format!("sorted true; fetched 0; Work unit &amp;lt;b&amp;gt;; {pictures}")
    );
    assert!(!folder.text("page.html").contains("NaN"));
}

#[test]
fn text_from_files_stays_text() {
    let folder = Folder::new();
    folder.write(
        "result",
        String::from_utf8(expected("demo")).unwrap().replacen("<name>demo", &format!("<name>{HOSTILE}"), 1),
    );
    let table = folder.multibeam("export result missing").exits(1).says("error: missing: cannot read").stdout;
    assert!(table.starts_with("kind,frequency_hz,drift_hz_per_s,time_s,power,") && table.lines().count() > 30);
    assert!(table.lines().skip(1).all(|line| line.contains(",\"'=1+1 & \"\"x\"\"\",")), "{table}");
    let rows: serde_json::Value =
        serde_json::from_str(&folder.multibeam("export result --format json").succeeds().stdout).unwrap();
    assert_eq!(rows[0]["source"], HOSTILE);

    folder.multibeam("synth -o a.sigmf-meta --samples 4096").succeeds();
    folder.write("a.sigmf-meta", folder.text("a.sigmf-meta").replace("synthetic", "</dd><script>alert(1)</script>"));
    folder.multibeam("search a.sigmf-meta -o out").succeeds();
    assert!(folder.text("out/report.html").contains("&lt;/dd&gt;&lt;script&gt;alert(1)"));
}
