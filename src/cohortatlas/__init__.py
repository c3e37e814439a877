"""Patient maps, clusters, guided trees and comorbidity risk models from an EHR extract."""
