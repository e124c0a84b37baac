//! Sign-in, and the tokens that ARM accepts.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rcgen::{KeyPair, SigningKey};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;

use super::support::*;
use crate::pki;

const SECRET: (&str, &str) = ("client_secret", CLIENT_SECRET);
const ASSERTION_TYPE: (&str, &str) =
    ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");

fn token_path(tenant: &str) -> String {
    format!("/{tenant}/oauth2/v2.0/token")
}

/// The bearer header, or the start of the error's description.
fn sign_in(azure: &mut Azure, path: &str, credential: &[(&str, &str)]) -> String {
    let scope = format!("{AUDIENCE}/.default");
    let mut form = url::form_urlencoded::Serializer::new(String::new());
    form.extend_pairs([("grant_type", "client_credentials"), ("client_id", CLIENT_ID), ("scope", &scope)]);
    let request =
        Request { body: form.extend_pairs(credential).finish().into(), ..Request::new(Method::POST, path) };
    let body = azure.serve(&request).body;
    match body["access_token"].as_str() {
        Some(token) => format!("Bearer {token}"),
        None => body.text("/error_description").split(':').next().unwrap().into(),
    }
}

fn assert_with(azure: &mut Azure, header: &Value, claims: &Value, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let signed = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    let jwt = format!("{signed}.{}", BASE64.encode(sign(signed.as_bytes())));
    sign_in(azure, &token_path(TENANT), &[ASSERTION_TYPE, ("client_assertion", &jwt)])
}

fn with(claims: &Value, change: Value) -> Value {
    let mut claims = claims.clone();
    claims.merge(change);
    claims
}

fn served(azure: &mut Azure, request: Request, bearer: &str) -> String {
    azure.serve(&request.with_header("authorization", bearer)).body.text("/error/code").into()
}

#[test]
fn a_secret_gets_a_token_that_expires() {
    let mut azure = azure();
    let read = Request::get(&azure.node_subnet());
    assert_eq!(sign_in(&mut azure, &token_path(TENANT), &[("client_secret", "wrong")]), "AADSTS7000215");
    assert_eq!(sign_in(&mut azure, &token_path("unknown"), &[SECRET]), "AADSTS90002");
    assert_eq!(served(&mut azure, read.clone(), "Bearer made-up"), "InvalidAuthenticationToken");

    let bearer = sign_in(&mut azure, &token_path(TENANT), &[SECRET]);
    assert_eq!(served(&mut azure, read.clone(), &bearer), "");
    azure.advance_to(azure.settings.token_lifetime);
    assert_eq!(served(&mut azure, read, &bearer), "ExpiredAuthenticationToken");
}

#[test]
fn ad_fs_has_no_second_version_of_its_endpoint() {
    let mut azure = azure();
    assert!(!sign_in(&mut azure, &token_path("adfs"), &[SECRET]).starts_with("Bearer"));
    let bearer = sign_in(&mut azure, "/adfs/oauth2/token", &[SECRET]);
    let read = Request::get(&azure.node_subnet());
    assert_eq!(served(&mut azure, read, &bearer), "");
}

#[test]
fn a_certificate_assertion_needs_the_right_thumbprint_claims_and_signature() {
    let mut azure = azure();
    let certificate = Certificate::from_fixture().unwrap();
    let key =
        KeyPair::try_from(&PrivatePkcs8KeyDer::from_pem_slice(pki::CLIENT_PEM.as_bytes()).unwrap()).unwrap();
    let sign = |message: &[u8]| key.sign(message).unwrap();
    let header = json!({"alg": "RS256", "x5t#S256": BASE64.encode(digest(&SHA256, &certificate.der))});
    let audience = format!("{}{}", azure.settings.origin, token_path(TENANT));
    let claims = json!({"iss": CLIENT_ID, "sub": CLIENT_ID, "aud": audience, "jti": "1", "exp": 600});
    assert_eq!(assert_with(&mut azure, &header, &claims, sign), "AADSTS700027");

    azure.application.certificate = Some(certificate);
    assert_eq!(assert_with(&mut azure, &header, &claims, |_| sign(b"something else")), "AADSTS700027");
    assert_eq!(
        assert_with(&mut azure, &with(&header, json!({"x5t": "other"})), &claims, sign),
        "AADSTS700027"
    );
    assert_eq!(
        assert_with(&mut azure, &with(&header, json!({"alg": "none"})), &claims, sign),
        "AADSTS5002738"
    );
    assert_eq!(
        assert_with(&mut azure, &header, &with(&claims, json!({"aud": AUDIENCE})), sign),
        "AADSTS50027"
    );
    assert_eq!(assert_with(&mut azure, &header, &with(&claims, json!({"exp": 0})), sign), "AADSTS700024");
    assert!(assert_with(&mut azure, &header, &claims, sign).starts_with("Bearer"));
    assert_eq!(
        azure.logins().iter().map(|login| login.credential).collect::<Vec<_>>(),
        [CredentialKind::Certificate]
    );
}

#[test]
fn a_federated_token_needs_the_trusted_issuer_subject_audience_and_key() {
    let mut azure = azure();
    let (random, algorithm) = (SystemRandom::new(), &ECDSA_P256_SHA256_FIXED_SIGNING);
    let key = EcdsaKeyPair::from_pkcs8(
        algorithm,
        &KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_der(),
        &random,
    )
    .unwrap();
    let sign = |message: &[u8]| key.sign(&random, message).unwrap().as_ref().to_vec();
    let public_key = key.public_key().as_ref().to_vec();
    azure.application.federation =
        Some(Federation { issuer: "issuer".into(), subject: "pod".into(), public_key });
    let header = json!({"alg": "ES256"});
    let claims = json!({"iss": "issuer", "sub": "pod", "aud": [Federation::AUDIENCE], "exp": 600});

    for field in ["iss", "sub", "aud"] {
        assert_eq!(
            assert_with(&mut azure, &header, &with(&claims, json!({field: "other"})), sign),
            "AADSTS70021"
        );
    }
    assert_eq!(assert_with(&mut azure, &header, &claims, |_| sign(b"something else")), "AADSTS700027");
    assert!(assert_with(&mut azure, &header, &claims, sign).starts_with("Bearer"));
}

#[test]
fn a_reference_into_another_tenant_needs_an_auxiliary_token() {
    let mut azure =
        Azure::with_cluster_network(Settings { separate_network_tenant: true, ..Default::default() });
    let machine = azure.add_machine(&MachineSpec::uniform("pool")).unwrap();
    let [home, network] =
        [TENANT, NETWORK_TENANT].map(|tenant| sign_in(&mut azure, &token_path(tenant), &[SECRET]));
    let read = Request::get(&azure.node_subnet());
    assert_eq!(served(&mut azure, read.clone(), &home), "InvalidAuthenticationTokenTenant");
    assert_eq!(served(&mut azure, read, &network), "");

    let write = Request::put(&machine.id, &azure.body(&machine.id));
    assert_eq!(served(&mut azure, write.clone(), &home), "LinkedAuthorizationFailed");
    assert_eq!(served(&mut azure, write.with_header("x-ms-authorization-auxiliary", &network), &home), "");
}
