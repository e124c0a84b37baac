//! The end of every history: faults stop, everything converges, and then everything is deleted.

use std::collections::BTreeSet;
use std::time::Duration;

use azure_cloud::arm::Resource;
use cloud_controller_manager::load_balancer::engine::{LockState, WriteTask};
use cloud_controller_manager::load_balancer::intent::Uid;
use cloud_controller_manager::load_balancer::plan::{Blocker, State};
use cloud_controller_manager::load_balancer::snapshot::{Query, QueryResult};

use super::controller::Answer;
use super::estate::{FRONTENDS, PROBES, RULES, SECURITY_RULES};
use super::{World, view, wire};
use crate::histories::Rule;
use crate::histories::check::{
    Standing, Verdict, View, broken, instance_lists_are_spared, no_pool_is_left_empty, require,
};
use crate::histories::story::{Edit, Pause, Step, Trait};
use crate::json::Json;
use crate::simulator::Kind;

/// Longer than the slowest refresh and the longest back-off together.
const PATIENCE: Duration = Duration::from_secs(1000);

impl World {
    /// Plays the steps, ends the faults and waits until every Service is as it should be.
    pub fn play(&mut self, steps: &[Step]) -> Verdict {
        for step in steps {
            self.apply(&step.edit);
            self.pause(step.then)?;
        }
        self.note("faults stop");
        self.azure.clear_faults();
        if self.controller.is_none() {
            self.apply(&Edit::Start);
        }
        self.wait_until(|world| world.check_services().and_then(|()| world.check_second_plan()))?;
        if self.setup.has(Trait::PolicyTags) {
            // A controller that fights the policy would write again after its next reads.
            self.pause(Pause::Millis(150_000))?;
        }
        Ok(())
    }

    pub fn delete_everything(&mut self) -> Verdict {
        for number in self.kubernetes.services.keys().copied().collect::<Vec<_>>() {
            self.apply(&Edit::Delete(number));
        }
        self.wait_until(|world| {
            world.check_services().and_then(|()| world.checker.nothing_is_left(view!(world)))
        })
    }

    /// The names of all resources and children, and the tags of public IPs.
    pub fn outline(&self) -> BTreeSet<String> {
        let kinds = [Kind::LoadBalancer, Kind::PublicIp, Kind::SecurityGroup, Kind::PrivateLinkService];
        let lists = [FRONTENDS, RULES, PROBES, SECURITY_RULES, "/properties/backendAddressPools"];
        let mut outline = BTreeSet::new();
        for (id, document) in kinds.into_iter().flat_map(|kind| self.azure.documents(kind)) {
            outline.insert(format!("{id} {}", document["tags"]).to_lowercase());
            let children = lists.iter().flat_map(|list| document.items(list));
            outline.extend(children.map(|child| child.text("/id").to_lowercase()));
        }
        outline
    }

    fn wait_until(&mut self, check: impl Fn(&mut Self) -> Verdict) -> Verdict {
        let (deadline, mut wait) = (self.azure.now() + PATIENCE, 15_000);
        loop {
            self.pause(Pause::UntilIdle)?;
            instance_lists_are_spared(&self.azure)?;
            // A Service that Azure keeps refusing is tried again now and then, so rest is not awaited.
            match check(self) {
                Err(_) if self.azure.now() < deadline => self.pause(Pause::Millis(wait))?,
                verdict => return verdict,
            }
            wait = (wait * 2).min(120_000);
        }
    }

    fn check_services(&self) -> Verdict {
        require!(self.azure.next_completion().is_none(), Rule::Converges, "writes go on");
        let outcomes = &self.controller.as_ref().expect("it was started").outcomes;
        for service in self.kubernetes.services.values() {
            let standing = match outcomes.get(service.uid().as_str()).map(|outcome| &outcome.state) {
                Some(State::Ready(_)) => Standing::Ready,
                Some(State::Blocked(Blocker::Failed(why))) => Standing::Failed(why.to_string()),
                Some(State::Blocked(Blocker::Waiting(what))) => Standing::Waiting(what.to_string()),
                Some(State::Removed) | None => Standing::Absent,
            };
            self.checker.has_converged(view!(self), service, standing)?;
        }
        no_pool_is_left_empty(view!(self))
    }

    /// A new controller, which remembers nothing, must find nothing to write.
    fn check_second_plan(&mut self) -> Verdict {
        let sabotage = self.conditions.sabotage;
        // It cannot know of a policy before it has tried, so it sees the tags as they were sent.
        let overruled = std::mem::take(&mut self.checker.overruled_tags);
        let (_, tasks) = self.dry_run(|resource| {
            let mut body = resource.body();
            overruled.undo_policy(&mut body);
            sabotage.on_resource(Resource::from_json(&body).ok()?)
        });
        self.checker.overruled_tags = overruled;
        let outcomes = &self.controller.as_ref().expect("it was started").outcomes;
        // It has yet to learn which Services Azure refuses.
        let is_failing =
            |uid: &Uid| outcomes.get(uid).is_some_and(|outcome| matches!(outcome.state, State::Blocked(_)));
        match tasks.iter().find(|task| !task.write.services.iter().any(is_failing)) {
            Some(task) => {
                broken(Rule::NoNeedlessWrite, format!("a second plan is not empty: {}", task.write))
            }
            None => Ok(()),
        }
    }

    /// What a new controller reads, and the writes that it would start with. `alter` sees each resource first.
    pub fn dry_run(
        &mut self,
        mut alter: impl FnMut(Resource) -> Option<Resource>,
    ) -> (Vec<Query>, Vec<WriteTask>) {
        let (mut fresh, mut now) = (self.new_controller(), self.azure.now());
        let (mut queries, mut tasks, end) = (Vec::new(), Vec::new(), now + Duration::from_secs(3));
        // The engine may hold a write back for a moment, to gather more changes into it.
        while now < end {
            let step = fresh.step(now, &LockState::Held);
            tasks.extend(step.tasks);
            for read in step.reads {
                let found = wire::read(&mut self.azure, &read.query).map(|found| match found {
                    QueryResult::Resources(all) => {
                        QueryResult::Resources(all.into_iter().filter_map(&mut alter).collect())
                    }
                    other => other,
                });
                queries.push(read.query.clone());
                fresh.answers.push((now + Duration::from_millis(10), Answer::Read(read, found)));
            }
            now = fresh.next_event().unwrap_or(end);
        }
        (queries, tasks)
    }
}
