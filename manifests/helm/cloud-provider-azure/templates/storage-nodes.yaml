{{- $profile := include "storage.profile" . | fromYaml }}
{{- range $driver := include "storage.drivers" . | fromYamlArray }}
{{- $name := printf "csi-%s-node" .name }}
{{- $sockets := print "/var/lib/kubelet/plugins/" .driver }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
  {{- with .node.rules }}{{ toYaml . | nindent 2 }}{{ end }}
---
{{ include "accountBinding" $name }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      serviceAccountName: {{ $name }}
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      {{- with .node.installer }}
      hostPID: true
      initContainers:
        - name: install-on-host
          image: {{ $profile.imageRepository }}/{{ $driver.image }}
          command: [{{ .command }}]
          env:
            {{- range $variable, $value := .env }}
            - {name: {{ $variable }}, value: {{ quote $value }}}
            {{- end }}
          securityContext: {privileged: true}
          volumeMounts:
            {{- range .hostPaths }}
            - {name: host{{ replace "/" "-" . }}, mountPath: /host{{ . }}}
            {{- end }}
      {{- end }}
      containers:
        {{- include "storage.sidecar" (list $profile "csi-node-driver-registrar:v2.17.0" (list (printf "--kubelet-registration-path=%s/csi.sock" $sockets))) | nindent 8 }}
            - {name: registration, mountPath: /registration}
        {{- include "storage.driverContainer" (list $profile . .node.healthPort) | nindent 8 }}
          args: {{ concat (list "--endpoint=unix:///csi/csi.sock" "--nodeid=$(NODE_NAME)" "--v=2") (.node.args | default list) | toJson }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: etc-kubernetes, mountPath: /etc/kubernetes, readOnly: true}
            {{- range .node.hostPaths }}
            - {name: host{{ replace "/" "-" . }}, mountPath: {{ . }}}
            {{- end }}
      volumes:
        {{- $paths := dict "socket" $sockets "registration" "/var/lib/kubelet/plugins_registry" "kubelet" "/var/lib/kubelet" "etc-kubernetes" "/etc/kubernetes" }}
        {{- range concat .node.hostPaths (dig "installer" "hostPaths" list .node) }}
          {{- $_ := set $paths (print "host" (replace "/" "-" .)) . }}
        {{- end }}
        {{- range $volume, $path := $paths }}
        - {name: {{ $volume }}, hostPath: {path: {{ $path }}, type: DirectoryOrCreate}}
        {{- end }}
{{- end }}
