//! What the controller keeps of a Service.

use std::{net::IpAddr, sync::Arc};

use azure_cloud::{config::CloudConfig, family::Family};
use k8s_openapi::{
    api::core::v1::{self as core, ObjectReference},
    jiff::Timestamp,
};
use kube::ResourceExt;

use super::{
    Access, Condition, Draft, Intent, Port, address::pinned, annotations::*, audit::audit, port::port_number,
    reader::Reader, syntax::Syntax,
};
use crate::load_balancer::{names, notice::Notice};

pub const FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

pub type Uid = Arc<str>;

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub uid: Uid,
    pub namespace: String,
    pub name: String,
    pub prefix: String,
    pub created: Timestamp,
    /// Empty for a foreign Service, so that its changes wake nobody.
    pub version: String,
    pub has_finalizer: bool,
    /// The addresses in its status.
    pub published: Vec<IpAddr>,
    /// Like the version, these two are left out for a foreign Service.
    pub generation: Option<i64>,
    pub condition: Option<Box<Condition>>,
    pub goal: Goal,
    pub lenient: LenientSpec,
    pub notices: Vec<Notice>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Goal {
    Serve(Box<Intent>),
    /// It keeps what it has, and is told this.
    Invalid(String),
    Remove,
    /// Not ours. Its addresses only keep their security rules.
    Foreign,
}

/// What can be read of any Service, valid or not. It is enough to protect or remove what it has.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LenientSpec {
    pub ip_resource_group: Option<String>,
    pub wants_private_link: bool,
    pub private_link_resource_group: Option<String>,
    pub pinned_addresses: Vec<IpAddr>,
    pub ip_names: Vec<String>,
    pub additional_ips: Vec<IpAddr>,
    pub ports: Vec<Port>,
    pub access: Access,
    pub is_paused: bool,
}

impl Service {
    pub fn read(service: &core::Service, config: &CloudConfig) -> Self {
        let no_spec = core::ServiceSpec::default();
        let (spec, annotations) = (service.spec.as_ref().unwrap_or(&no_spec), service.annotations());
        let reader = Reader::new(annotations);
        let uid = service.uid().unwrap_or_default();
        let prefix = names::service_prefix(&uid);
        let has_finalizer = service.finalizers().iter().any(|finalizer| finalizer == FINALIZER);
        let is_balancer = spec.type_.as_deref() == Some("LoadBalancer");
        let is_ours = is_balancer && spec.load_balancer_class.is_none();
        let is_deleting = service.metadata.deletion_timestamp.is_some();
        let condition = Condition::of(service).map(Box::new);

        let mut notices = Vec::new();
        let lenient = LenientSpec::read(spec, reader, &mut notices);
        let goal = if is_ours && !is_deleting {
            let numbers =
                lenient.ports.iter().map(|port| port.number).chain(port_number(spec.health_check_node_port));
            notices.extend(audit(annotations, &numbers.collect::<Vec<_>>()));
            let draft = Draft { spec, reader, config, prefix: &prefix, ports: &lenient.ports };
            notices.extend(draft.unused_settings());
            let intent =
                lenient.access.contradiction.clone().map_or_else(|| draft.intent(service.labels()), Err);
            intent.map_or_else(Goal::Invalid, |intent| Goal::Serve(Box::new(intent)))
        } else {
            notices.clear();
            // Controllers of other classes use the same finalizer, so alone it proves nothing.
            let is_ending = is_deleting || !is_balancer;
            let was_ours = (has_finalizer && is_ending) || (condition.is_some() && !is_balancer);
            if is_ours || was_ours { Goal::Remove } else { Goal::Foreign }
        };
        let ingress =
            service.status.as_ref().and_then(|status| status.load_balancer.as_ref()?.ingress.as_ref());
        Self {
            uid: uid.into(),
            namespace: service.namespace().unwrap_or_default(),
            name: service.name_any(),
            prefix,
            created: service.creation_timestamp().map(|time| time.0).unwrap_or_default(),
            version: service.resource_version().filter(|_| goal != Goal::Foreign).unwrap_or_default(),
            has_finalizer,
            published: ingress
                .into_iter()
                .flatten()
                .filter_map(|entry| entry.ip.as_ref()?.parse().ok())
                .collect(),
            generation: service.metadata.generation.filter(|_| goal != Goal::Foreign),
            condition: condition.filter(|_| goal != Goal::Foreign),
            goal,
            lenient,
            notices,
        }
    }

    /// `namespace/name`, as ownership tags spell it.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Whether there is no object of ours to patch: it has been deleted, or belongs to another controller.
    pub fn is_gone_or_foreign(&self) -> bool {
        self.version.is_empty()
    }

    pub fn is_paused(&self) -> bool {
        self.lenient.is_paused && self.goal != Goal::Foreign
    }

    /// Whether the two versions ask for the same, whatever their status.
    pub fn asks_same_as(&self, other: &Self) -> bool {
        (&self.goal, &self.lenient, &self.notices) == (&other.goal, &other.lenient, &other.notices)
    }

    pub fn reference(&self) -> ObjectReference {
        ObjectReference {
            api_version: Some("v1".into()),
            kind: Some("Service".into()),
            namespace: Some(self.namespace.clone()),
            name: Some(self.name.clone()),
            uid: Some(self.uid.to_string()),
            ..Default::default()
        }
    }
}

impl LenientSpec {
    fn read(spec: &core::ServiceSpec, reader: Reader<'_>, notices: &mut Vec<Notice>) -> Self {
        let additional = ADDITIONAL_IPS.syntax.items(reader.text(&ADDITIONAL_IPS).unwrap_or_default());
        Self {
            ip_resource_group: reader.lenient(&IP_GROUP),
            wants_private_link: reader.is_on(&LINK_CREATE),
            private_link_resource_group: reader.lenient(&LINK_GROUP),
            pinned_addresses: Family::BOTH
                .into_iter()
                .filter_map(|family| Some(pinned(spec, reader, family).ok()??.0))
                .collect(),
            ip_names: [&IP_NAME, &IP_NAME_V6]
                .into_iter()
                .filter_map(|annotation| reader.lenient(annotation))
                .collect(),
            additional_ips: additional
                .into_iter()
                .filter_map(|item| ADDITIONAL_IPS.syntax.0.parse(item).ok()?)
                .collect(),
            ports: spec.ports.iter().flatten().filter_map(Port::read).collect(),
            access: Access::read(spec, reader, notices),
            is_paused: reader.is_on(&PAUSED),
        }
    }
}
