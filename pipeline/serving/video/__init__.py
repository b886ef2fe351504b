"""Draws and encodes players' views in worker processes, and sends them over WebRTC or a WebSocket."""
