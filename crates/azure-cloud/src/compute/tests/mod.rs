//! Lookups against a fake ARM that sits behind the real client.

mod addresses;
mod instance_lists;
mod names;

use std::sync::{Arc, Mutex};

use azure_core::http::{
    AsyncRawResponse, ClientOptions, HttpClient, Pipeline, Request, RetryOptions, Transport, headers::Headers,
};
use serde_json::{Value, json};

use super::{NameLookup, VmClient};
use crate::{
    arm::{ArmClient, ArmOptions, ErrorKind, ResourceId, ResourceType},
    config::{CloudConfig, VmType},
};

#[derive(Debug, Default)]
struct FakeArm {
    resources: Mutex<Vec<Value>>,
    /// A part of a path, and the status and code that it gets.
    faults: Mutex<Vec<(&'static str, u16, &'static str)>>,
    calls: Mutex<Vec<String>>,
}

impl FakeArm {
    fn answer(&self, path: &str) -> (u16, Value) {
        self.calls.lock().unwrap().push(path.to_owned());
        if let Some((_, status, code)) =
            self.faults.lock().unwrap().iter().find(|fault| path.contains(fault.0))
        {
            return (*status, json!({"error": {"code": code}}));
        }
        let (wanted, resources) = (ResourceId::from(path), self.resources.lock().unwrap());
        let id = |resource: &Value| ResourceId::from(resource["id"].as_str().unwrap());
        match wanted.segments().count() {
            4 => (200, json!({"id": path})),
            depth if depth % 2 == 1 => (
                200,
                json!({"value": Vec::from_iter(resources.iter().filter(|existing| id(existing).collection() == wanted))}),
            ),
            _ => match resources.iter().find(|existing| id(existing) == wanted) {
                Some(existing) => (200, existing.clone()),
                None => (404, json!({"error": {"code": "ResourceNotFound"}})),
            },
        }
    }

    fn add(&self, id: &ResourceId, properties: Value) {
        self.resources.lock().unwrap().push(json!({"id": id, "properties": properties}));
    }

    fn add_vm(&self, id: &ResourceId, host: &str) {
        self.add(id, json!({"osProfile": {"computerName": host}}));
    }

    fn add_set(&self, name: &str) -> ResourceId {
        let set = ResourceType::ScaleSet.id("s", "g", name);
        self.add(&set, json!({}));
        set
    }

    fn calls_to(&self, ending: &str) -> usize {
        self.calls.lock().unwrap().iter().filter(|path| path.ends_with(ending)).count()
    }

    fn fail(&self, part: &'static str, status: u16, code: &'static str) {
        *self.faults.lock().unwrap() = vec![(part, status, code)];
    }
}

#[async_trait::async_trait]
impl HttpClient for FakeArm {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        tokio::task::yield_now().await;
        let (status, body) = self.answer(request.url().path());
        Ok(AsyncRawResponse::from_bytes(status.into(), Headers::new(), body.to_string()))
    }
}

fn cluster(vm_type: VmType) -> (Arc<FakeArm>, VmClient) {
    let arm = Arc::new(FakeArm::default());
    let options = ClientOptions {
        transport: Some(Transport::new(arm.clone())),
        retry: RetryOptions::none(),
        ..Default::default()
    };
    let client = ArmClient::new(ArmOptions {
        endpoint: "https://arm.invalid".parse().unwrap(),
        pipeline: Pipeline::new(None, None, options, Vec::new(), Vec::new(), None),
        azure_stack: false,
        min_poll_interval: Default::default(),
        observer: None,
        may_write: None,
    });
    let config = CloudConfig {
        subscription_id: "s".into(),
        resource_group: "g".into(),
        vm_type,
        ..Default::default()
    };
    (arm, VmClient::new(client, Arc::new(config)))
}

fn vm(resource_group: &str, name: &str) -> ResourceId {
    ResourceType::VirtualMachine.id("s", resource_group, name)
}

async fn find(vms: &VmClient, node: &str) -> Result<Option<String>, ErrorKind> {
    let found = vms.by_name(node, "g", &["other".into()]).await.map_err(|error| error.kind)?;
    Ok(match found {
        NameLookup::Found(found_vm, _) => Some(found_vm.id.short().to_owned()),
        NameLookup::Ambiguous(vms) => Some(format!("any of {}", vms.len())),
        NameLookup::NotFound => None,
    })
}

#[tokio::test]
async fn every_kind_of_vm_is_found_whatever_the_vm_type() {
    for vm_type in [VmType::Vmss, VmType::VmssFlex, VmType::Standard] {
        let (arm, vms) = cluster(vm_type);
        let set = ResourceType::ScaleSet.id("s", "other", "set");
        arm.add(&set, json!({"virtualMachineProfile": {"osProfile": {"computerNamePrefix": "Pool"}}}));
        arm.add_vm(&set.child("virtualMachines", "37"), "Pool000011");
        arm.add_vm(&set.child("virtualMachines", "90"), "pool000005");
        arm.add_vm(&vm("g", "flex_1a2b"), "flexABCDEF");
        arm.add_vm(&vm("g", "plain"), "another-host-name");
        for (node, id) in [
            ("pool000011", Some("virtualMachineScaleSets/set/virtualMachines/37")),
            ("pool000005", Some("virtualMachineScaleSets/set/virtualMachines/90")),
            ("flexabcdef", Some("virtualMachines/flex_1a2b")),
            ("plain", Some("virtualMachines/plain")),
            ("pool000012", None),
            ("é00000", None),
        ] {
            assert_eq!(find(&vms, node).await, Ok(id.map(str::to_owned)), "{vm_type:?} {node}");
        }
    }
}

#[tokio::test]
async fn a_flexible_vm_exists_until_its_deletion_is_over() {
    for (vm_type, exists) in [(VmType::Vmss, true), (VmType::VmssFlex, true), (VmType::Standard, false)] {
        let (arm, vms) = cluster(vm_type);
        let set = ResourceType::ScaleSet.id("s", "g", "set");
        let instance = set.child("virtualMachines", "0");
        arm.add(
            &vm("g", "a"),
            json!({"provisioningState": "Deleting", "virtualMachineScaleSet": {"id": set}}),
        );
        arm.add(&instance, json!({"provisioningState": "Deleting"}));
        assert_eq!(vms.by_id(&vm("g", "a")).await.unwrap().is_some(), exists, "{vm_type:?}");
        assert_eq!(vms.by_id(&instance).await, Ok(None), "{vm_type:?}");
    }
}

#[tokio::test]
async fn a_vm_that_was_moved_is_found_by_its_name() {
    let (arm, vms) = cluster(VmType::Standard);
    arm.add_vm(&vm("g", "a"), "a");
    let found = vms.by_id_or_name(Some(&vm("old", "a")), "a", "g").await;
    assert_eq!(found.unwrap().unwrap().id, vm("g", "a"));
}

#[tokio::test]
async fn an_earlier_answer_decides_nothing() {
    let (arm, vms) = cluster(VmType::VmssFlex);
    assert_eq!(find(&vms, "host").await, Ok(None));
    arm.add_vm(&vm("g", "flex_1"), "host");
    assert_eq!(find(&vms, "host").await, Ok(Some("virtualMachines/flex_1".into())));
    arm.resources.lock().unwrap().clear();
    assert_eq!(find(&vms, "host").await, Ok(None));
}

#[tokio::test]
async fn a_failed_read_is_never_taken_for_a_missing_vm() {
    for (status, code) in [
        (429, "TooManyRequests"),
        (403, "AuthorizationFailed"),
        (500, ""),
        (404, ""),
        (404, "ResourceGroupNotFound"),
    ] {
        let (arm, vms) = cluster(VmType::Vmss);
        arm.fail("/virtualMachines", status, code);
        assert!(find(&vms, "flex000001").await.is_err(), "{status} {code}");
        assert!(vms.by_id(&vm("g", "a")).await.is_err(), "{status} {code}");
        assert!(vms.by_id(&vm("other", "a")).await.is_err(), "{status} {code}");
    }
}

#[tokio::test]
async fn a_missing_resource_group_is_believed_only_while_the_clusters_own_can_be_read() {
    let (arm, vms) = cluster(VmType::Vmss);
    arm.fail("/resourceGroups/other", 404, "ResourceGroupNotFound");
    assert_eq!(vms.by_id(&vm("other", "a")).await, Ok(None));
    assert_eq!(find(&vms, "a").await, Ok(None));
    arm.fail("/resourceGroups/", 404, "ResourceGroupNotFound");
    assert!(vms.by_id(&vm("other", "a")).await.is_err());
}

#[tokio::test]
async fn a_vm_that_is_being_deleted_is_gone() {
    let (arm, vms) = cluster(VmType::Vmss);
    arm.add(&vm("g", "a"), json!({"provisioningState": "Deleting"}));
    assert_eq!(vms.by_id(&vm("g", "a")).await, Ok(None));
}

#[tokio::test]
async fn neighbours_share_one_list_of_interfaces_if_it_agrees_with_their_nodes() {
    let (arm, vms) = cluster(VmType::Standard);
    for (name, owner, primary, address) in
        [("a0", "a", true, "10.0.0.4"), ("a1", "a", false, "10.1.0.4"), ("b", "b", true, "10.0.0.5")]
    {
        let configurations = json!([{"properties": {"privateIPAddress": address}}]);
        let properties = json!({"primary": primary, "virtualMachine": {"id": vm("G", owner)}, "ipConfigurations": configurations});
        arm.add(&ResourceType::NetworkInterface.id("s", "g", name), properties);
    }
    let confirms = async |name, address: &str| {
        vms.listed_addresses(&vm("g", name), &[address.parse().unwrap()]).await.is_some()
    };
    let answers =
        tokio::join!(confirms("a", "10.0.0.4"), confirms("b", "10.0.0.5"), confirms("a", "10.1.0.4"));
    assert_eq!(answers, (true, true, false));
    assert_eq!(arm.calls.lock().unwrap().len(), 1);
}
