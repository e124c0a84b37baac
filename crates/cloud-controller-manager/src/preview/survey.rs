//! A forecast from the real Azure, for the controllers that the flags turn on.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use azure_cloud::{
    arm::{ArmError, ErrorKind, ResourceType},
    backoff::Backoff,
};

use super::{Forecast, Inputs, forecast, read_failure};
use crate::{
    context::Context,
    controllers::route_settings,
    flags::{Controller, Flags},
    load_balancer::{
        apply,
        engine::Engine,
        plan::{Options, Settings},
        snapshot::{Query, QueryResult},
    },
    routes::{preview::RoutePreview, table_id},
};

const TRIES: usize = 3;
const RETRIES: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(10));
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// It keeps what it has read of machines, which are many and have small quotas, for its next forecast.
#[derive(Default)]
pub struct Survey {
    machines: RefCell<HashMap<Query, QueryResult>>,
    routes: RoutePreview,
}

impl Survey {
    pub async fn forecast(
        &mut self,
        context: &Context,
        flags: &Flags,
        inputs: Inputs,
    ) -> anyhow::Result<Forecast> {
        let mut forecast = match flags.runs(Controller::LoadBalancers) {
            true => {
                forecast(engine(context, flags), inputs, async |query| self.read(context, query).await)
                    .await?
            }
            false => Forecast::default(),
        };
        if flags.runs(Controller::Routes) && !context.config.route_table_name.is_empty() {
            self.add_routes(context, flags, &mut forecast).await;
        }
        Ok(forecast)
    }

    async fn read(&self, context: &Context, query: &Query) -> Result<QueryResult, ArmError> {
        use ResourceType::{NetworkInterface, ScaleSet, VirtualMachine};
        if let Some(found) = self.machines.borrow().get(query) {
            return Ok(found.clone());
        }
        let found = patiently(async || apply::read(context, query).await).await?;
        let is_slow = match query {
            Query::List(id) => {
                matches!(id.resource_type(), Some(NetworkInterface | ScaleSet | VirtualMachine))
            }
            other => *other == Query::Zones,
        };
        self.machines.borrow_mut().extend(is_slow.then(|| (query.clone(), found.clone())));
        Ok(found)
    }

    async fn add_routes(&mut self, context: &Context, flags: &Flags, forecast: &mut Forecast) {
        let id = table_id(&context.config);
        let table = match patiently(async || context.arm.get(&id, &[]).await).await {
            Ok(table) => table,
            Err(error) => return forecast.unread.push(read_failure(&Query::Get(id), &error)),
        };
        let routing = self.routes.plan(context, &route_settings(flags), table.as_ref()).await;
        forecast.unread.extend(routing.unread);
        forecast.unrouted = routing.stuck;
        forecast.busy.extend(table.as_ref().is_some_and(|table| table.state.is_busy()).then(|| id.clone()));
        if let Some(body) = routing.body {
            forecast.before.extend(table.map(|table| (id.clone(), table)));
            forecast.after.insert(id.clone(), super::replica::finished(&id, body, 0));
            forecast.written.entry(id).or_default();
        }
    }
}

/// Time plays no part in what a forecast shows, so the periods are those that its clock expects.
fn engine(context: &Context, flags: &Flags) -> Engine {
    let given = flags.upkeep.options();
    let options = Options {
        refresh_period: Options::default().refresh_period,
        delete_orphans_after: given.delete_orphans_after.map(|_| Duration::from_secs(1)),
        ..given
    };
    Engine::new(
        Settings { config: context.config.clone(), cluster_name: context.cluster_name.clone() },
        options,
    )
}

async fn patiently<T>(call: impl AsyncFn() -> Result<T, ArmError>) -> Result<T, ArmError> {
    let mut backoff = RETRIES;
    for _ in 1..TRIES {
        match call().await {
            Err(error) if matches!(error.kind, ErrorKind::Throttled | ErrorKind::Unavailable) => {
                tokio::time::sleep(error.retry_after.unwrap_or(backoff.fail()).min(LONGEST_WAIT)).await
            }
            outcome => return outcome,
        }
    }
    call().await
}
