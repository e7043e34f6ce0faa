"""Chat, for every face: its sessions, attachments, approvals and slash commands."""
