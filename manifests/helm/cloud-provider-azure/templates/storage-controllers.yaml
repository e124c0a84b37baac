{{- $profile := include "storage.profile" . | fromYaml }}
{{- range $driver := include "storage.drivers" . | fromYamlArray }}
{{- $name := printf "csi-%s-controller" .name }}
{{- $sidecars := deepCopy .controller.sidecars }}
{{- with .snapshots }}{{ $_ := set $sidecars .image (append .args "--extra-create-metadata=true") }}{{ end }}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: {{ .driver }}}
spec: {{ toJson .spec }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  {{- include "storage.electionRules" . | nindent 2 }}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes, volumeattributesclasses], verbs: [get, list, watch]}
  {{- if .snapshots }}{{ include "storage.snapshotRules" . | nindent 2 }}{{ end }}
  {{- toYaml .controller.rules | nindent 2 }}
---
{{ include "accountBinding" $name }}
---
{{ include "storage.deployment" (list $name $profile) }}
      hostNetwork: true
      containers:
        {{- range $image, $args := $sidecars }}
        {{- include "storage.sidecar" (list $profile $image (append $args "--leader-election")) | nindent 8 }}
        {{- end }}
        {{- include "storage.driverContainer" (list $profile . .controller.healthPort) | nindent 8 }}
          args: {{ concat (list "--endpoint=unix:///csi/csi.sock" "--v=2") (.controller.args | default list) | toJson }}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: etc-kubernetes, mountPath: /etc/kubernetes, readOnly: true}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: etc-kubernetes, hostPath: {path: /etc/kubernetes, type: DirectoryOrCreate}}
{{- end }}
