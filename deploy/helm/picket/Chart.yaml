apiVersion: v2
name: picket
description: Stops a paused or superseded worker from writing
type: application
version: 0.1.0
