{{- if and (include "nodeManager.runs" .) .Values.cloudNodeManager.confineToOwnNode }}
{{- /* RBAC cannot name "its own" Node, but a pod's token says which Node the pod is on. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: cloud-node-manager}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [UPDATE]}
  matchConditions:
    - name: by-a-node-manager
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:cloud-node-manager'
  validations:
    - expression: object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
      message: a node manager may change only the Node that it runs on
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: cloud-node-manager}
spec: {policyName: cloud-node-manager, validationActions: [Deny]}
{{- end }}
