"""Every report renders from one grid."""
