"""Run the writing scenarios under random faults, and judge from the servers' side. See docs/fault-campaign.md."""
