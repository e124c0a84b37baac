{{/* The profile with its defaults filled in. They cannot be in values.yaml, where they would turn it on. */}}
{{- define "storage.profile" -}}
{{- $profile := dict
  "diskDriverEnabled" true
  "diskDriverVersion" "v1"
  "fileDriverEnabled" true
  "blobDriverEnabled" false
  "snapshotControllerEnabled" true
  "defaultStorageClass" "managed-csi"
  "imageRepository" "mcr.microsoft.com/oss/v2/kubernetes-csi"
  "controllerReplicas" 2
  "controllerNodeSelector" dict
}}
{{- range $key, $value := .Values.storageProfile }}
  {{- if not (kindIs "invalid" $value) }}{{ $_ := set $profile $key $value }}{{ end }}
{{- end }}
{{- toYaml $profile }}
{{- end }}

{{- define "storage.hasSnapshotKinds" -}}
{{- $served := .Capabilities.APIVersions }}
{{- $version := "snapshot.storage.k8s.io/v1/VolumeSnapshot" }}
{{- if and ($served.Has $version) ($served.Has (print $version "Content")) ($served.Has (print $version "Class")) }}yes{{ end }}
{{- end }}

{{/* The entries of storage-drivers.yaml that are switched on. Each has `snapshots` only if the cluster can take them. */}}
{{- define "storage.drivers" -}}
{{- $drivers := list }}
{{- if kindIs "map" .Values.storageProfile }}
  {{- $profile := include "storage.profile" . | fromYaml }}
  {{- range .Files.Get "storage-drivers.yaml" | fromYamlArray }}
    {{- if get $profile .switch }}
      {{- $drivers = append $drivers (ternary (omit . "snapshots") . (empty (include "storage.hasSnapshotKinds" $))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $drivers }}
{{- end }}

{{/* Takes a name and the profile. Gives a Deployment down to the start of its pod spec. */}}
{{- define "storage.deployment" -}}
{{- $name := first . }}
{{- $profile := last . -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $name }}, namespace: kube-system}
spec:
  replicas: {{ $profile.controllerReplicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-cluster-critical
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $profile.controllerNodeSelector | toJson }}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
{{- end }}

{{/* Takes the profile, an image and its arguments. Gives a container that ends with its list of mounts. */}}
{{- define "storage.sidecar" -}}
{{- $image := index . 1 -}}
- name: {{ splitList ":" $image | first }}
  image: {{ (first .).imageRepository }}/{{ $image }}
  args: {{ concat (list "--csi-address=/csi/csi.sock" "--v=2") (last .) | toJson }}
  resources: {requests: {cpu: 10m, memory: 20Mi}}
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
  volumeMounts:
    - {name: socket, mountPath: /csi}
{{- end }}

{{/* Takes the profile, a driver and a port. Gives the health sidecar, then the start of the driver's container. */}}
{{- define "storage.driverContainer" -}}
{{- $profile := first . }}
{{- $driver := index . 1 }}
{{- $port := last . -}}
{{ include "storage.sidecar" (list $profile "livenessprobe:v2.19.0" (list "--probe-timeout=10s" (print "--http-endpoint=localhost:" $port))) }}
- name: {{ $driver.name }}
  image: {{ $profile.imageRepository }}/{{ $driver.image }}
  resources: {requests: {cpu: 10m, memory: 20Mi}}
  ports:
    - containerPort: {{ $port }}
  livenessProbe:
    httpGet: {host: localhost, port: {{ $port }}, path: /healthz}
    initialDelaySeconds: 30
    periodSeconds: 30
    timeoutSeconds: 15
    failureThreshold: 5
{{- end }}

{{- define "storage.electionRules" -}}
- {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch]}
{{- end }}

{{- define "storage.snapshotRules" -}}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses, volumesnapshots], verbs: [get, list, watch]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [update, patch]}
{{- end }}
