use serde_json::{Value, json};

use super::*;

fn load_with(text: &str, variables: &[(&str, &str)]) -> Result<LoadedConfig, String> {
    let environment =
        |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    LoadedConfig::from_bytes(text.as_bytes(), &environment).map_err(|error| format!("{error:#}"))
}

fn load(text: impl ToString) -> Result<LoadedConfig, String> {
    load_with(&text.to_string(), &[])
}

#[test]
fn every_way_to_save_a_config_reads_the_same() {
    let clean = load(
        r#"{"resourceGroup": "rg", "location": "a/b", "putVMSSVMBatchSize": 6, "useInstanceMetadata": true}"#,
    );
    for text in [
        "\u{feff}{\r\n\t\"RESOURCEGROUP\":\t\"RG\",\r\n\t\"Location\":\"a\\/b \",\r\n\t\"putVmssVmBatchSize\": 6.0,\r\n\t\"useInstanceMetadata\": true,\r\n}\r\n",
        "# by hand\n---\nresourceGroup: rg\nlocation: a/b\nputVMSSVMBatchSize: 6\nuseInstanceMetadata: yes\nvmType:\n",
        r#"{"resourceGroup": "old", "resourceGroup": "rg", "location": "a/b", "putVMSSVMBatchSize": 6,
            "useInstanceMetadata": true, "loadBalancerSku": "", "maximumLoadBalancerRuleCount": 0, "tagsMap": null}"#,
    ] {
        assert_eq!(load(text), clean, "{text}");
    }
}

#[test]
fn a_separator_may_end_the_config_but_no_second_document() {
    assert_eq!(load("vnetName: a\r\n---\r\n").unwrap().cloud.vnet_name, "a");
    assert!(load("vnetName: a\n---\nvnetName: b\n").is_err());
}

#[test]
fn of_two_spellings_the_one_that_sorts_last_is_used() {
    for (text, expected, warnings) in [
        ("{vnetName: a, VnetName: b}", "a", 1),
        ("{VnetName: b, vnetName: a}", "a", 1),
        ("{vnetName: '', VnetName: b}", "", 1),
        ("{vnetName: null, VnetName: b}", "b", 0),
        ("{vnetName: a, VnetName: a}", "a", 0),
    ] {
        let config = load(text).unwrap();
        assert_eq!((config.cloud.vnet_name.as_str(), config.warnings.len()), (expected, warnings), "{text}");
    }
}

#[test]
fn defaults_are_filled_in() {
    let config = load(json!({"subscriptionId": "s", "resourceGroup": "RG", "vnetResourceGroup": "Net"}))
        .unwrap()
        .cloud;
    assert_eq!([&config.vnet_resource_group, &config.route_table_resource_group], ["Net", "rg"]);
    assert_eq!((config.network_subscription_id.as_str(), config.vm_type), ("s", VmType::Vmss));
    let expected = LoadBalancerConfig {
        resource_group: "rg".into(),
        exclude_control_plane: true,
        maximum_rule_count: 250,
        ..Default::default()
    };
    assert_eq!(config.load_balancer, expected);
}

#[test]
fn a_digit_string_keeps_its_zeros_and_tag_keys_keep_their_case() {
    let config =
        load("vnetName: 007\ntags: a=1,Env=old\ntagsMap: {env: new, CostCentre: 12}\nsystemTags: ' x-, '")
            .unwrap()
            .cloud;
    assert_eq!(config.vnet_name, "007");
    assert_eq!(config.tags.wanted.to_string(), "{CostCentre=12 Env=new a=1}");
    assert_eq!(config.tags.system_prefixes, ["x-"]);
}

#[test]
fn several_load_balancers_are_read_with_their_selectors() {
    let config = load(
        "loadBalancerBackendPoolConfigurationType: NODEIP\nmultipleStandardLoadBalancerConfigurations:
        - {name: a, primaryVMSet: x, serviceLabelSelector: {}}
        - {Name: b, primaryVmSet: z, allowServicePlacement: false,
           nodeSelector: {matchLabels: {Pool: B}, matchExpressions: [{key: k, operator: Exists}]}}",
    );
    let [a, b] = config.unwrap().cloud.load_balancer.entries.try_into().unwrap();
    assert!(a.allow_service_placement && a.service_label_selector.is_some() && a.node_selector.is_none());
    assert_eq!((b.allow_service_placement, b.node_selector.unwrap().to_string()), (false, "Pool=B,k".into()));
}

#[test]
fn a_bad_config_is_refused_by_key() {
    const ENTRIES: &str = "multipleStandardLoadBalancerConfigurations";
    let entries =
        |items: Value| json!({"loadBalancerBackendPoolConfigurationType": "nodeIP", ENTRIES: items});
    let in_nothing = json!({"matchExpressions": [{"key": "k", "operator": "In", "values": []}]});
    for (config, expected) in [
        (json!([]), "expected an object"),
        (json!({"putVMSSVMBatchSize": 1.5}), "putVMSSVMBatchSize: expected a whole number"),
        (json!({"nsgCacheTTLInSeconds": "6"}), "nsgCacheTTLInSeconds: expected a whole number"),
        (json!({"useInstanceMetadata": "true"}), "useInstanceMetadata: expected true or false"),
        (json!({"aadClientSecret": 123}), "aadClientSecret: expected text in quotes"),
        (json!({"aadClientSecret": "x", "tenantId": "t"}), "aadClientId: expected"),
        (json!({"subnetName": "/subscriptions/s"}), "subnetName: expected a plain name"),
        (json!({"cloud": "AzureGermanCloud"}), "cloud: expected AzurePublicCloud"),
        (json!({"cloud": "AzureStackCloud"}), "needs AZURE_ENVIRONMENT_FILEPATH"),
        (json!({"resourceManagerEndpoint": "http://arm"}), "resourceManagerEndpoint: expected an https://"),
        (json!({"cloudConfigType": "both"}), "cloudConfigType: expected one of merge, file, secret"),
        (json!({"cloudConfigType": "file"}), "useInstanceMetadata: expected true"),
        (json!({"vmType": "standard", "disableAvailabilitySetNodes": true}), "disableAvailabilitySetNodes"),
        (json!({"loadBalancerSku": "Basic", "disableOutboundSNAT": true}), "disableOutboundSNAT"),
        (json!({"serviceGatewayEnabled": true}), "not supported"),
        (json!({"loadBalancerSku": "service"}), "not supported"),
        (
            json!({"useManagedIdentityExtension": true, "networkResourceTenantID": "t", "networkResourceSubscriptionID": "n"}),
            "auxiliaryTokenProvider",
        ),
        (json!({ENTRIES: [{"name": "a", "primaryVMSet": "x"}]}), "expected nodeIP"),
        (entries(json!([{"name": "a"}])), "[0].primaryVMSet: expected a name"),
        (
            entries(json!([{"name": "a", "primaryVMSet": "x"}, {"name": "A", "primaryVMSet": "z"}])),
            "[1].name",
        ),
        (
            entries(json!([{"name": "a", "primaryVMSet": "x"}, {"name": "b", "primaryVMSet": "X"}])),
            "[1].primaryVMSet",
        ),
        (
            entries(json!([{"name": "a", "primaryVMSet": "x", "nodeSelector": in_nothing}])),
            "[0].nodeSelector",
        ),
    ] {
        let message = load(&config).unwrap_err();
        assert!(message.contains(expected), "{config}: {message}");
    }
}

#[test]
fn a_key_is_not_lost_to_a_comment_or_curly_quotes() {
    for text in ["{/* ours */ \"vnetName\": \"a\"}", "{\n// ours\n\"vnetName\": \"a\"}", "{“vnetName”: “a”}"]
    {
        let message = load(text).unwrap_err();
        assert!(message.contains("comment"), "{text}: {message}");
    }
}

#[test]
fn size_depth_and_aliases_are_limited() {
    let laughs: String =
        (1..10).map(|n| format!("k{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    for text in [
        format!("tags: {}", "x".repeat(1 << 20)),
        format!("a: {}{}", "[".repeat(40), "]".repeat(40)),
        format!("k0: &a0 x\n{laughs}"),
    ] {
        let message = load(text).unwrap_err();
        assert!(message.contains("the limit of"), "{message}");
    }
}

#[test]
fn an_unknown_key_is_reported_with_the_nearest_known_one() {
    let config =
        load(json!({"securityGroupNmae": "a", "routeRateLimit": {}, "providerKeyName": "k"})).unwrap();
    let expected =
        "securityGroupNmae: this key is unknown and ignored; the nearest known key is securityGroupName";
    assert_eq!(config.warnings, [expected]);
}

#[test]
fn no_output_shows_a_secret() {
    for text in [
        "{tenantId: t, aadClientId: c, aadClientSecret: planted, aadClientCertPassword: planted}",
        "{aadClientSecret:planted}",
        "{aadClientCertPassword: planted, AADClientCertPassword: planted2}",
        "{aadClientSecret: \"planted}",
        "aadClientSecret: *planted",
        "aadClientSecret: [planted]",
        "planted",
    ] {
        let outcome = load(text);
        let shown =
            format!("{outcome:?} {:?}", outcome.as_ref().map(|config| (&config.warnings, &config.access)));
        assert!(!shown.contains("planted"), "{shown}");
    }
}

#[test]
fn the_environment_wins_and_the_first_credential_is_used() {
    let text = "{tenantId: file, aadClientId: file, aadClientSecret: x, useManagedIdentityExtension: true}";
    assert_eq!(load(text).unwrap().access.credential, Some(Credential::ManagedIdentity(None)));
    let variables =
        [("AZURE_TENANT_ID", "t"), ("AZURE_CLIENT_ID", "c\n"), ("AZURE_FEDERATED_TOKEN_FILE", "/token")];
    let access = load_with(text, &variables).unwrap().access;
    let proof = ApplicationCredential::FederatedToken("/token".into());
    assert_eq!(
        access.credential,
        Some(Credential::Application { tenant: "t".into(), client: "c".into(), proof })
    );
    assert_eq!(access.network_credential, None);
}

#[test]
fn each_cloud_has_its_own_endpoints_in_any_case() {
    for (name, arm, login) in [
        ("", "management.azure.com", "login.microsoftonline.com"),
        (" AZURECHINACLOUD ", "management.chinacloudapi.cn", "login.chinacloudapi.cn"),
        ("AzureUSGovernmentCloud", "management.usgovcloudapi.net", "login.microsoftonline.us"),
    ] {
        let endpoints = load(json!({"cloud": name})).unwrap().access.cloud.well_known().unwrap();
        assert_eq!([endpoints.arm.host_str(), endpoints.login.host_str()], [Some(arm), Some(login)]);
    }
}

#[test]
fn discovered_clouds_are_searched_by_name() {
    let item = |name| json!({"name": name, "authentication": {"loginEndpoint": "https://login.example", "audiences": [name]}});
    let audience = |name: &str| {
        let cloud = load(json!({"cloud": name, "resourceManagerEndpoint": "https://arm.example"}))
            .unwrap()
            .access
            .cloud;
        let endpoints =
            cloud.select_from(cloud.discovery_url.as_ref().unwrap(), &json!([item("First"), item("Second")]));
        endpoints.ok().map(|endpoints| endpoints.audience)
    };
    let expected = [Some("First"), Some("Second"), Some("https://management.core.windows.net/"), None];
    assert_eq!(
        ["", "SECOND", "AzureCloud", "Third"].map(audience),
        expected.map(|text| text.map(String::from))
    );
}

#[test]
fn azure_stack_reads_its_environment_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let content = json!({"resourceManagerEndpoint": "https://arm.example/", "tokenAudience": "audience",
        "activeDirectoryEndpoint": "https://login.example/adfs"});
    std::fs::write(&file, content.to_string()).unwrap();
    let load =
        |text| load_with(text, &[("AZURE_ENVIRONMENT_FILEPATH", file.path().to_str().unwrap())]).unwrap();
    let stack = load("cloud: azurestackcloud");
    assert_eq!(
        (stack.cloud.azure_stack, stack.access.cloud.from_file.unwrap().audience),
        (true, "audience".into())
    );
    assert!(!load("{cloud: AzureStackCloud, disableAzureStackCloud: true}").cloud.azure_stack);
    assert_eq!(load("cloud: AzureCloud").access.cloud.from_file, None);
}
