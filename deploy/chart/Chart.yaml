apiVersion: v2
name: decklog
description: A control plane for application delivery that records every change
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
