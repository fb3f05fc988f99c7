select * from {{ source('landing', 'accounts') }}
