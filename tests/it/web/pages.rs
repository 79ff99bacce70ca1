use super::browser::Browser;
use super::*;

fn upload(page: &str, cobol: &[PathBuf], java: &[PathBuf]) -> Browser {
    let browser = Browser::open(page);
    browser.choose_files("#upload [name=file]", cobol);
    if !java.is_empty() {
        browser.choose_files("#upload [name=java]", java);
    }
    browser.click("#upload button");
    browser
}

#[test]
fn from_upload_to_a_finding_and_its_source() {
    let server = Server::start(&[]);
    let cobol = ["cobol/DEMO.cbl", "copy/ACCOUNT.cpy", "copy/POSTING.cpy"].map(|file| fixture("demo").join(file));
    let browser = upload(&format!("{}&lang=ja", server.page), &cobol, &[fixture("demo/java/Demo.java")]);
    browser.sees("#title", "MISMATCH");
    browser.enter_report();
    browser.sees("#findings h3", "項目 POST-INTEREST");
    browser.sees("#findings mark", "");
    browser.sees("#findings dl", "ACCT-BALANCE");
    browser.sees(".source .file .file", "ACCT-BALANCE");
    browser.press_enter("#L0-51");
    browser.sees(".source [open] table + table", "ACCT-BALANCE >= 10000");
    browser.press_enter(".source [open] a");
    browser.sees("#scenarios :target", "一致");
}

#[test]
fn a_run_goes_on_with_the_chosen_hina_type() {
    let server = Server::start(&[]);
    let browser = upload(&server.page, &[fixture("hina/ambiguous.cbl")], &[]);
    browser.sees("#title", "Needs your choice");
    browser.click("#candidates [value^=matching]");
    browser.enter_report();
    browser.sees("#hina", "matching");
    assert_eq!(server.get("/api/jobs/1/report.json")["hina"]["method"], "override");
}

#[test]
fn a_running_job_shows_its_stage_and_can_be_cancelled() {
    let server = Server::start(&[]);
    let write = |name: &str, text: &str| {
        Some(server.folder.path().join(name)).inspect(|path| fs::write(path, text).unwrap()).unwrap()
    };
    let cobol = [write("<img src=x>.cbl", HELLO), write("cobol-verify.toml", "java.time_limit_seconds = 3600")];
    let browser = upload(&server.page, &cobol, &[write("Hello.java", &waiting_java(server.folder.path()))]);
    server.wait_until_held();
    browser.sees("#stages .met", "Reading the COBOL");
    browser.click("#cancel");
    browser.sees("#title", "Cancelled");
    server.wait_until_no_process();
    browser.click("nav a");
    browser.sees("#jobs", "#1 <img src=x>.cbl Cancelled");
}
