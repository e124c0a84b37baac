//! What ARM answers.

use azure_cloud::arm::{Resource, ResourceType};
use e2e::histories::annotations::*;
use e2e::histories::random::Random;
use e2e::histories::{Change::*, Edit::*, History, PoolMode, Setup};
use e2e::histories::{RunOptions, Simulation};
use e2e::simulator::MachineKind;
use serde_json::json;

use crate::hostile::{damage, splice};
use crate::recorder::{ORIGIN, client};

#[test]
fn damaged_resources_never_panic_the_planner() {
    let (mut random, mut writes) = (Random::new(6), 0);
    for pools in [PoolMode::ByAddress, PoolMode::ByInterface] {
        let edits = [
            AddNode(MachineKind::Plain),
            Create(0, vec![Set(DNS_LABEL, "shop"), SourceRanges("203.0.113.0/24")]),
            Create(1, vec![Set(INTERNAL, "true"), Set(PRIVATE_LINK, "true")]),
        ];
        let history = History::one_edit_at_a_time(Setup { pools, ..Setup::default() }, edits);
        let mut simulation = Simulation::new(history.setup, RunOptions::default());
        simulation.play(&history.steps).unwrap();
        for _ in 0..150 {
            // The read quota refills.
            simulation.azure.advance_to(simulation.azure.now() + std::time::Duration::from_secs(10));
            let (_, tasks) = simulation.dry_run(|resource| {
                let mut body = resource.body();
                (0..random.below(3)).for_each(|_| damage(&mut random, &mut body));
                Resource::from_json(&body).ok()
            });
            writes += tasks.len();
        }
    }
    assert!(writes > 50, "only {writes} writes were planned");
}

#[tokio::test]
async fn no_reply_panics_the_client_or_leads_it_to_another_host() {
    let (mut random, mut followed) = (Random::new(7), 0);
    let list = ResourceType::PublicIp.in_resource_group("s", "g");
    for _ in 0..3000 {
        let mut body = json!({
            "value": [{"id": list.join("ip"), "etag": "1", "properties": {"provisioningState": "Succeeded"}}],
            "error": {"code": "NotFound", "message": "gone", "details": [{"code": "Canceled"}]},
            "nextLink": splice(&mut random, &format!("{ORIGIN}/next?page=2")),
        });
        damage(&mut random, &mut body);
        let text = if random.percent(20) { splice(&mut random, &body.to_string()) } else { body.to_string() };
        let status = random.pick(&[200, 200, 200, 200, 204, 302, 400, 404, 429, 500]);
        let (client, recorder) = client();
        recorder.replies.lock().unwrap().push_back((status, text.clone()));
        let outcome = client.list(&list, &[]).await;
        assert!(outcome.is_err() || status < 300, "{status} {text} passes for a list");
        let urls = recorder.urls.lock().unwrap();
        assert!(
            urls.iter().all(|url| url.origin().ascii_serialization() == ORIGIN),
            "{text} leads to {urls:?}"
        );
        followed += urls.len() - 1;
    }
    assert!(followed > 100, "only {followed} links were followed");
}
