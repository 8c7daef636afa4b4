use super::{CPU, Host, Project};
use crate::campaigns::forged;
use crate::project_scripts::{as_daemon, project};
use crate::support::eventually;

#[test]
fn two_clients_work_through_a_campaign_though_one_is_killed() {
    let (server, names) = project();
    let unit = |name: &String| (name.clone(), server.read(&format!("campaigns/one/{name}.wu")));
    let project = Project::serve(names.iter().map(unit), CPU);
    let [Some(steady), Some(shaky)] = ["ONE", "TWO"].map(|key| Host::attached(&project, key)) else { return };
    let (_steady, killed) = (steady.start_client(), shaky.start_client());
    eventually("a task to start", || shaky.data.has("slots/0/init_data.xml"));
    killed.signal("KILL");
    drop(killed);
    let _again = shaky.start_client();
    eventually("all reports", || project.received.lock().unwrap().reports.len() == 2 * names.len());

    let received = project.received.lock().unwrap();
    assert!(received.reports.values().all(|report| report.contains("<state>5</state>")), "{:?}", received.reports);
    received.uploads.iter().for_each(|(name, bytes)| server.write(&format!("upload/{name}"), bytes));
    for (number, name) in names.iter().enumerate() {
        let [first, second] = [0, 1].map(|copy| format!("../upload/{name}_{copy}_r7_0"));
        for line in [
            format!("check {first}"),
            format!("check {second}"),
            format!("compare {first} {second}"),
            format!("assimilate {number} {first}"),
        ] {
            as_daemon(&server, &line).succeeds();
        }
    }
    let name = format!("upload/{}_0_r7_0", names[0]);
    server.write(&name, forged(&server.text(&name), "\"sum\":", "\"sum\":1"));
    as_daemon(&server, &format!("check ../{name}")).exits(1).says("is not in the unit's samples");

    server.multibeam("collect campaigns/one results -o joined").succeeds().says("100% of the work");
    server.multibeam("search a.sigmf-meta -o whole --max-drift 0.5 --kinds tone,spike --backend cpu").succeeds();
    assert_eq!(server.text("joined/hits.csv"), server.text("whole/hits.csv"));
}
