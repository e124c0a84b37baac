//! Service annotations, from their text to the URLs that the controller calls because of them.

use azure_cloud::arm::ResourceId;
use cloud_controller_manager::load_balancer::intent::annotations::entries;
use cloud_controller_manager::load_balancer::snapshot::Query;
use e2e::histories::annotations::{ANNOTATIONS, INTERNAL, PRIVATE_LINK};
use e2e::histories::random::Random;
use e2e::histories::{Change::Set, Edit, History, Setup};
use e2e::histories::{RunOptions, Simulation};

use crate::hostile::{splice, text};
use crate::recorder::{path_of, shape};

const SHAPES: &[&str] = &[
    "loadbalancers",
    "loadbalancers*",
    "loadbalancers/backendaddresspools*",
    "networksecuritygroups*",
    "privatelinkservices",
    "privatelinkservices of the subscription",
    "privatelinkservices*",
    "publicipaddresses",
    "publicipaddresses*",
    "virtualmachinescalesets",
    "virtualmachinescalesets/virtualmachines",
    "virtualnetworks/subnets*",
];

#[test]
fn no_annotation_panics_or_redirects_a_call() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (mut random, mut writes) = (Random::new(5), 0);
    let mut checked = std::collections::HashSet::<ResourceId>::new();
    for changes in [vec![], vec![Set(INTERNAL, "true"), Set(PRIVATE_LINK, "true")]] {
        let history = History::one_edit_at_a_time(Setup::default(), [Edit::Create(0, changes)]);
        let mut simulation = Simulation::new(history.setup, RunOptions::default());
        simulation.play(&history.steps).unwrap();
        let service = simulation.kubernetes.services[&0].clone();
        assert_eq!(ANNOTATIONS.len(), entries().count());
        for (key, _, values) in ANNOTATIONS.iter().cycle().take(ANNOTATIONS.len() * 10) {
            let good = random.pick(values);
            let value = if random.percent(30) { splice(&mut random, good) } else { text(&mut random) };
            let mut damaged = service.clone();
            damaged.annotations.insert(key, value.clone());
            simulation.kubernetes.services.insert(0, damaged);
            // The read quota refills.
            simulation.azure.advance_to(simulation.azure.now() + std::time::Duration::from_secs(10));
            let (queries, tasks) = simulation.dry_run(Some);
            writes += tasks.len();
            let read = queries.into_iter().filter_map(|query| match query {
                Query::List(id) | Query::Get(id) => Some(id),
                _ => None,
            });
            for id in read
                .chain(tasks.into_iter().map(|task| task.write.id))
                .filter(|id| checked.insert(id.clone()))
            {
                if let Some(path) = runtime.block_on(path_of(&id)) {
                    assert!(SHAPES.contains(&shape(&path).as_str()), "{key}={value:?} leads to {id}");
                }
            }
        }
    }
    assert!(writes > 100, "only {writes} writes were planned");
}
