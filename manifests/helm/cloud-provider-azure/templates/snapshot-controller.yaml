{{- $profile := include "storage.profile" . | fromYaml }}
{{- if and (kindIs "map" .Values.storageProfile) $profile.snapshotControllerEnabled }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-snapshot-controller}
rules:
  {{- include "storage.electionRules" . | nindent 2 }}
  {{- include "storage.snapshotRules" . | nindent 2 }}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [create, update, patch]}
  - {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots/status], verbs: [update, patch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
---
{{ include "accountBinding" "csi-snapshot-controller" }}
---
{{ include "storage.deployment" (list "csi-snapshot-controller" $profile) }}
      containers:
        - name: snapshot-controller
          image: {{ $profile.imageRepository }}/snapshot-controller:v8.6.0
          args: [--leader-election=true, --v=2]
          resources: {requests: {cpu: 10m, memory: 20Mi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
{{- end }}
