//! Resource ids and provider IDs.

use azure_cloud::arm::ResourceId;
use azure_cloud::node::{provider_id_of, vm_of_provider_id};
use e2e::histories::random::Random;

use crate::hostile::{splice, text};
use crate::recorder::{path_of, shape};

const VMS: [&str; 2] = [
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/vm",
    "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/set/virtualMachines/7",
];

#[tokio::test]
async fn a_resource_id_is_sent_as_it_is_or_not_at_all() {
    let (mut random, mut sent) = (Random::new(1), 0);
    for round in 0..5000 {
        let good = VMS[round % 2];
        let id = ResourceId::from(match round % 3 {
            0 => text(&mut random),
            1 => splice(&mut random, good),
            _ => format!("{good}/extensions/{}", text(&mut random)),
        });
        let parts = [id.subscription(), id.resource_group(), id.name(), id.short()];
        assert!(parts.iter().all(|part| id.as_str().contains(part)), "{id:?}");
        assert!(
            [id.top(), id.parent(), id.collection()].iter().all(|up| id.as_str().starts_with(up.as_str()))
        );
        assert_eq!(id, ResourceId::from(id.as_str().to_ascii_uppercase()));
        assert_eq!(id.resource_type(), id.top().resource_type());
        sent += usize::from(path_of(&id).await.is_some());
    }
    assert!((1000..4500).contains(&sent), "{sent} were sent");
}

#[tokio::test]
async fn a_provider_id_leads_to_a_vm_or_nowhere() {
    let (mut random, mut accepted) = (Random::new(2), 0);
    for round in 0..20_000 {
        let provider_id = splice(&mut random, &format!("azure://{}", VMS[round % 2]));
        let Some(vm) = vm_of_provider_id(&provider_id) else { continue };
        accepted += 1;
        assert_eq!(
            vm_of_provider_id(&provider_id_of(&vm)).map(|again| again.name().to_owned()),
            Some(vm.name().into())
        );
        if let Some(path) = path_of(&vm).await {
            let shapes = ["virtualmachines*", "virtualmachinescalesets/virtualmachines*"];
            assert!(shapes.contains(&shape(&path).as_str()), "{provider_id:?} leads to {path:?}");
        }
    }
    assert!(accepted > 200, "only {accepted} were accepted");
}
