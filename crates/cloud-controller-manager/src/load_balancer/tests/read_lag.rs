//! Reads that still show a resource as it was before a write that has finished.

use super::fixture::*;

#[test]
fn lagging_reads_cause_no_further_write_and_leave_nothing_behind() {
    for pool_type in ["nodeIP", "nodeIPConfiguration"] {
        let [prompt, lagging] = [0, 2].map(|read_lag| {
            let mut env = TestEnv::with(json!({"loadBalancerBackendPoolConfigurationType": pool_type}));
            env.azure.read_lag = read_lag;
            env.max_run_time = std::time::Duration::from_secs(30);
            let mut writes = env.apply(web()).writes().to_vec();
            writes.extend_from_slice(env.delete("web").writes());
            assert_eq!([env.load_balancer_names(), env.ips(), env.security_rules()].concat(), NONE);
            assert_eq!(env.azure.conflicts, 0);
            writes.sort();
            writes
        });
        assert_eq!(prompt, lagging);
    }
}
