{{- $profile := include "storage.profile" . | fromYaml }}
{{- range $driver := include "storage.drivers" . | fromYamlArray }}
{{- range $name, $settings := .classes }}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: {{ $name }}
  annotations:
    storageclass.kubernetes.io/is-default-class: {{ eq $name $profile.defaultStorageClass | quote }}
provisioner: {{ $driver.driver }}
reclaimPolicy: Delete
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
{{- if and $driver.zonal $profile.allowedTopologies }}
allowedTopologies: {{ toJson $profile.allowedTopologies }}
{{- end }}
{{ toYaml $settings }}
{{- end }}
{{- if .snapshots }}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: csi-{{ .name }}-vsc}
driver: {{ .driver }}
deletionPolicy: Delete
{{- end }}
{{- end }}
