apiVersion: v2
name: cloud-provider-azure
description: The Azure cloud controller manager and node manager, with optional CSI storage drivers
version: 0.1.0
appVersion: v0.1.0
keywords: [azure, cloud-provider, csi]
