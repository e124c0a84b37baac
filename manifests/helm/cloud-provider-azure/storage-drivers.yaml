# What differs between the CSI drivers. The storage templates make the same objects for each.

- name: azuredisk
  switch: diskDriverEnabled
  driver: disk.csi.azure.com
  image: azuredisk-csi:v1.34.5
  zonal: true
  spec: {attachRequired: true, podInfoOnMount: false, fsGroupPolicy: File}
  classes:
    managed-csi: {parameters: {skuName: StandardSSD_LRS}}
    managed-csi-premium: {parameters: {skuName: Premium_LRS}}
  snapshots: {image: "csi-snapshotter:v8.6.0", args: [--timeout=1200s]}
  controller:
    healthPort: 29602
    args: [--allow-empty-cloud-config=false]
    sidecars:
      csi-provisioner:v6.3.0: [--timeout=30s, --extra-create-metadata=true, --feature-gates=Topology=true, --strict-topology=true]
      csi-attacher:v4.12.0: [--timeout=1200s]
      csi-resizer:v2.2.0: [--timeout=240s, --handle-volume-inuse-error=false]
    rules:
      - {apiGroups: [""], resources: [secrets], verbs: [get]}
      - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments, volumeattachments/status], verbs: [get, list, watch, update, patch]}
  node:
    healthPort: 29603
    args: [--allow-empty-cloud-config=true]
    hostPaths: [/dev, /sys/bus/scsi/devices, /sys/class]
    rules:
      - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
      - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get]}
      - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch]}

- name: azurefile
  switch: fileDriverEnabled
  driver: file.csi.azure.com
  image: azurefile-csi:v1.35.7
  spec: &shared-volume
    attachRequired: false
    podInfoOnMount: true
    fsGroupPolicy: ReadWriteOnceWithFSType
    volumeLifecycleModes: [Persistent, Ephemeral]
    requiresRepublish: true
    tokenRequests: [{audience: "api://AzureADTokenExchange"}]
  classes:
    azurefile-csi: {parameters: {skuName: Standard_LRS}, mountOptions: &smb [mfsymlinks, actimeo=30, nosharesock]}
    azurefile-csi-premium: {parameters: {skuName: Premium_LRS}, mountOptions: *smb}
  snapshots: {image: "csi-snapshotter:v8.5.0", args: []}
  controller:
    healthPort: 29612
    sidecars: &storage-account-sidecars
      csi-provisioner:v6.3.0: [--timeout=1200s, --extra-create-metadata=true]
      csi-resizer:v2.2.0: [--timeout=120s, --handle-volume-inuse-error=false]
    # A storage account's key is kept in a Secret beside the claim.
    rules: &storage-account-rules
      - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  node:
    healthPort: 29613
    hostPaths: [/dev]
    rules:
      - {apiGroups: [""], resources: [pods, nodes], verbs: [get]}
      - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get]}

- name: blob
  switch: blobDriverEnabled
  driver: blob.csi.azure.com
  image: blob-csi:v1.27.9
  spec: *shared-volume
  classes:
    azureblob-nfs-premium: {parameters: {skuName: Premium_LRS, protocol: nfs}}
    azureblob-fuse-premium:
      parameters: {skuName: Premium_LRS, protocol: fuse2}
      mountOptions: [-o allow_other, --file-cache-timeout-in-seconds=120]
  controller:
    healthPort: 29632
    sidecars: *storage-account-sidecars
    rules: *storage-account-rules
  node:
    healthPort: 29633
    # A FUSE mount dies with its process, so that must run on the host to outlive the pod.
    args: [--enable-blobfuse-proxy=true, "--blobfuse-proxy-endpoint=unix:///csi/blobfuse-proxy.sock"]
    hostPaths: [/mnt]
    installer:
      command: /blobfuse-proxy/init.sh
      env: {DEBIAN_FRONTEND: noninteractive, INSTALL_BLOBFUSE_PROXY: "true", INSTALL_BLOBFUSE: "false", INSTALL_BLOBFUSE2: "true"}
      hostPaths: [/etc, /opt, /usr, /usr/local]
