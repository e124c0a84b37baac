//! Plays a whole history. After its steps the faults stop and every Service must converge. Then every Service
//! is deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use azure_cloud::arm::Resource;
use cloud_controller_manager::load_balancer::intent::Uid;
use cloud_controller_manager::load_balancer::plan::{Blocker, State};

use super::state::{Simulation, view};
use crate::histories::Rule;
use crate::histories::check::{
    CheckResult, ReportedState, instance_list_quota_lasts, no_pool_is_left_empty, require, violation,
};
use crate::histories::environment::azure::{FRONTENDS, PROBES, RULES, SECURITY_RULES};
use crate::histories::{Edit, Pause, Step, Variation};
use crate::json::Json;
use crate::simulator::Kind;

/// Longer than the slowest refresh and the longest back-off together.
const CONVERGENCE_TIMEOUT: Duration = Duration::from_secs(1000);

impl Simulation {
    /// Plays the steps, ends the faults and waits until every Service is as it should be.
    pub fn play(&mut self, steps: &[Step]) -> CheckResult {
        for step in steps {
            self.apply(&step.edit);
            self.pause(step.then)?;
        }
        self.note("faults stop");
        self.azure.clear_faults();
        if self.controller.is_none() || self.is_misnamed {
            self.apply(&Edit::Start);
        }
        self.wait_until(|simulation| {
            simulation.check_services().and_then(|()| simulation.check_second_plan())
        })?;
        if self.setup.has(Variation::PolicyTags) {
            // A controller that fights the policy would write again after its next reads.
            self.pause(Pause::Millis(150_000))?;
        }
        Ok(())
    }

    pub fn delete_everything(&mut self) -> CheckResult {
        for number in self.kubernetes.services.keys().copied().collect::<Vec<_>>() {
            self.apply(&Edit::Delete(number));
        }
        self.wait_until(|simulation| {
            simulation.check_services().and_then(|()| simulation.checker.nothing_is_left(view!(simulation)))
        })
    }

    /// The ids of all resources and children, with their tags. It leaves out the addresses that Azure chose,
    /// so that two runs can be compared.
    pub fn inventory(&self) -> BTreeSet<String> {
        let kinds = [Kind::LoadBalancer, Kind::PublicIp, Kind::SecurityGroup, Kind::PrivateLinkService];
        let lists = [FRONTENDS, RULES, PROBES, SECURITY_RULES, "/properties/backendAddressPools"];
        let mut inventory = BTreeSet::new();
        for (id, document) in kinds.into_iter().flat_map(|kind| self.azure.documents(kind)) {
            inventory.insert(format!("{id} {}", document["tags"]).to_lowercase());
            let children = lists.iter().flat_map(|list| document.items(list));
            inventory.extend(children.map(|child| child.text("/id").to_lowercase()));
        }
        inventory
    }

    fn wait_until(&mut self, check: impl Fn(&mut Self) -> CheckResult) -> CheckResult {
        let (deadline, mut wait_millis) = (self.azure.now() + CONVERGENCE_TIMEOUT, 15_000);
        loop {
            self.pause(Pause::UntilIdle)?;
            instance_list_quota_lasts(&self.azure)?;
            // The controller never comes to rest if Azure keeps refusing a Service, so the check is repeated.
            match check(self) {
                Err(_) if self.azure.now() < deadline => self.pause(Pause::Millis(wait_millis))?,
                result => return result,
            }
            wait_millis = (wait_millis * 2).min(120_000);
        }
    }

    fn check_services(&self) -> CheckResult {
        require!(self.azure.next_completion().is_none(), Rule::Converges, "writes go on");
        let outcomes = &self.controller.as_ref().expect("it was started").outcomes;
        for service in self.kubernetes.services.values() {
            let state = match outcomes.get(service.uid().as_str()).map(|outcome| &outcome.state) {
                Some(State::Ready(_)) => ReportedState::Ready,
                Some(State::Blocked(Blocker::Failed(why))) => ReportedState::Failed(why.to_string()),
                Some(State::Blocked(Blocker::Waiting(what))) => ReportedState::Waiting(what.to_string()),
                Some(State::Removed) | None => ReportedState::Absent,
            };
            self.checker.has_converged(view!(self), service, state)?;
        }
        no_pool_is_left_empty(view!(self))
    }

    /// A new controller, which remembers nothing, must find nothing to write.
    fn check_second_plan(&mut self) -> CheckResult {
        let sabotage = self.options.sabotage;
        // It cannot know of a policy before it has tried, so it sees the tags as they were sent.
        let overruled = std::mem::take(&mut self.checker.overruled_tags);
        let (_, tasks) = self.dry_run(|resource| {
            let mut body = resource.body();
            overruled.undo_policy(&mut body);
            sabotage.on_resource(Resource::from_json(&body).ok()?)
        });
        self.checker.overruled_tags = overruled;
        let outcomes = &self.controller.as_ref().expect("it was started").outcomes;
        // It has yet to learn which Services Azure refuses, so it may try their writes.
        let is_failing =
            |uid: &Uid| outcomes.get(uid).is_some_and(|outcome| matches!(outcome.state, State::Blocked(_)));
        match tasks.iter().find(|task| !task.write.services.iter().any(is_failing)) {
            Some(task) => {
                violation(Rule::NoNeedlessWrite, format!("a second plan is not empty: {}", task.write))
            }
            None => Ok(()),
        }
    }
}
